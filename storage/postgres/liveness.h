// Determines whether PostgreSQL is responsive. A failed statement cannot tell, since a locked table
// looks the same as a frozen server. So a thread runs a statement that takes no lock, on request,
// on a connection of its own that is closed while idle. Any thread.
#pragma once

#include <stdint.h>

enum liveness_state {
    LIVENESS_RESPONSIVE,   // no probe has failed since the last response
    LIVENESS_REFUSING,     // a probe failed at once: the server is stopped, or out of connections
    LIVENESS_UNRESPONSIVE, // a probe timed out, or all have failed for longer than the timeout
};

struct liveness;

// `url` may be nullptr, and must outlive the result. `timeout_ms` bounds each probe.
struct liveness *liveness_create(const char *url, int timeout_ms);
void liveness_free(struct liveness *liveness);

// Does not wait for the result.
void liveness_request_probe(struct liveness *liveness);
// For a response on any other connection.
void liveness_record_response(struct liveness *liveness);

enum liveness_state liveness_get_state(const struct liveness *liveness);
// By get_monotonic_ms; 0 before the first response.
int64_t liveness_get_last_response_time(const struct liveness *liveness);
