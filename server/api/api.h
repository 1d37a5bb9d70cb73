// The public listener's hooks and their shared state: the response cache and its loader, the rate
// limiter, the viewer and the metrics.
#pragma once

#include "config/settings.h"
#include "server/http/listener.h"

struct api;

// `settings` must outlive the api.
struct api *api_create(const struct settings *settings);
// Call after the listener has stopped.
void api_free(struct api *api);

// The listener must have `settings->threads` threads.
struct listener_options api_get_listener_options(struct api *api);

// Updates the gauges and appends the per-route metrics. `context` is the api. Thread-safe.
void api_write_metrics(struct buffer *output, void *context);
