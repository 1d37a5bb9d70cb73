// One request and its response. The listener owns it, and it lives until the `end` hook returns.
// Only the connection's HTTP thread may use it, except that another thread may read it and use its
// `body` and `state` between exchange_suspend and exchange_resume.
#pragma once

#include <netinet/in.h>

#include "base/buffer.h"

struct exchange {
    const char *method;     // nullptr until the request headers have arrived
    const char *target;     // the path and query as sent, still percent-encoded
    struct in6_addr client; // the peer, or :: on a Unix socket; a hook may replace it
    bool is_unix;
    int64_t content_length; // -1 for a chunked body
    struct buffer body;     // a hook may take ownership, leaving {}
    void *state;            // for the hooks; zeroed for each request
    size_t thread_index;    // of the HTTP thread within its listener
    int64_t started_at_us;  // by get_monotonic_us
    unsigned status;        // of the response; 0 until one is sent
};

// Returns true if the target, without its query, equals `path`.
bool exchange_has_path(const struct exchange *exchange, const char *path);

// Returns the first request header called `name` (case-insensitive), or nullptr.
const char *exchange_get_header(struct exchange *exchange, const char *name);

// Visits the request's headers in order.
typedef void header_visitor(const char *name, size_t name_length, const char *value, void *context);
void exchange_visit_headers(struct exchange *exchange, header_visitor *visit, void *context);

// A header list ends with {}. Names must be unique string constants; values are copied.
struct header {
    const char *name;
    const char *value;
};

// `body` is not copied and must stay valid until the `end` hook. `headers` may be nullptr.
void exchange_send(struct exchange *exchange, unsigned status, const struct header *headers,
                   const void *body, size_t length);
// Takes ownership of `body` and resets it to {}.
void exchange_send_buffer(struct exchange *exchange, unsigned status, const char *content_type,
                          const struct header *headers, struct buffer *body);
// Sends an RFC 9457 problem.
void exchange_send_problem(struct exchange *exchange, unsigned status, const struct header *headers,
                           const char *detail);

// Returns false once half of the loop's connection limit is suspended. Suspended connections cannot
// be evicted, so more of them would block clients whose response is ready.
bool exchange_may_suspend(const struct exchange *exchange);
// Call from `respond`, before passing the exchange to another thread. A suspended exchange has no
// timeout and does not detect a disconnect, so it must be resumed in bounded time.
void exchange_suspend(struct exchange *exchange);
// Thread-safe; call once per suspend. `respond` then runs again, unless the client has
// disconnected.
void exchange_resume(struct exchange *exchange);
