// Request counts and latency per route. Each HTTP thread updates its own table; any thread may read
// the totals.
#pragma once

#include "handlers/routes.h"
#include "server/http/exchange.h"

// A label is an index into `routes`, or one of these.
enum {
    LABEL_VIEWER = ROUTE_COUNT,
    LABEL_OTHER,
    LABELS
};

struct route_metrics;

// Release with free().
struct route_metrics *route_metrics_create(size_t thread_count);

// Call on the exchange's thread, after its response is queued.
void route_metrics_count(struct route_metrics *metrics, size_t label,
                         const struct exchange *exchange);

// Appends the totals in the Prometheus text format.
void route_metrics_write(const struct route_metrics *metrics, struct buffer *output);
