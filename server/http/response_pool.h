// A loop's reusable libmicrohttpd responses. Building one takes three allocations per header, over
// half of the user-space cost of a cache hit. A sent response is therefore pooled, and the next
// response with the same body updates only the headers that differ. Single-threaded.
#pragma once

#include <microhttpd.h>

#include "server/http/exchange.h"

enum {
    RESPONSE_HEADER_LIMIT = 24,
    RESPONSE_POOL_SLOT_COUNT = 128,
};

struct pooled_response {
    struct MHD_Response *handle;
    const void *body;
    size_t length;
    size_t header_count;
    struct header headers[RESPONSE_HEADER_LIMIT]; // the values are libmicrohttpd's copies
};

// Zero-initialize.
struct response_pool {
    struct pooled_response *slots[RESPONSE_POOL_SLOT_COUNT];
};

// The caller has exclusive use of the response until it releases it, so it cannot change while
// being sent.
struct pooled_response *response_pool_acquire(struct response_pool *response_pool, const void *body,
                                              size_t length, const struct header *headers,
                                              size_t header_count);
// Accepts nullptr. The body may be freed afterwards: it is read again only if a later response has
// the same address and length.
void response_pool_release(struct response_pool *response_pool,
                           struct pooled_response *pooled_response);
void response_pool_free(struct response_pool *response_pool);
