#include "server/http/response_pool.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"

static struct pooled_response **get_slot(struct response_pool *response_pool, const void *body) {
    uint64_t hash = (uint64_t)(uintptr_t)body * UINT64_C(0x9e3779b97f4a7c15);
    return &response_pool->slots[(hash >> 32) % RESPONSE_POOL_SLOT_COUNT];
}

static void destroy_response(struct pooled_response *pooled_response) {
    if (pooled_response) {
        MHD_destroy_response(pooled_response->handle);
        free(pooled_response);
    }
}

// libmicrohttpd rejects a value with a line break; that header is omitted and its value is nullptr.
static void set_header(struct MHD_Response *handle, struct header *current, struct header header) {
    if (current->value) {
        MHD_del_response_header(handle, current->name, current->value);
    }
    bool is_added = MHD_add_response_header(handle, header.name, header.value) == MHD_YES;
    *current = (struct header){header.name,
                               is_added ? MHD_get_response_header(handle, header.name) : nullptr};
}

static bool is_reusable(const struct pooled_response *pooled_response, const void *body,
                        size_t length, const struct header *headers, size_t header_count) {
    bool is_match = pooled_response->body == body && pooled_response->length == length &&
                    pooled_response->header_count == header_count;
    for (size_t i = 0; is_match && i < header_count; i++) {
        is_match = pooled_response->headers[i].name == headers[i].name;
    }
    return is_match;
}

struct pooled_response *response_pool_acquire(struct response_pool *response_pool, const void *body,
                                              size_t length, const struct header *headers,
                                              size_t header_count) {
    assert(header_count <= RESPONSE_HEADER_LIMIT);
    struct pooled_response **slot = get_slot(response_pool, body);
    struct pooled_response *pooled_response = *slot;
    if (pooled_response && is_reusable(pooled_response, body, length, headers, header_count)) {
        *slot = nullptr;
    } else {
        pooled_response = memory_allocate(1, sizeof *pooled_response);
        pooled_response->handle = abort_if_null(
            MHD_create_response_from_buffer(length, (void *)body, MHD_RESPMEM_PERSISTENT));
        pooled_response->body = body;
        pooled_response->length = length;
        pooled_response->header_count = header_count;
    }
    for (size_t i = 0; i < header_count; i++) {
        struct header *current = &pooled_response->headers[i];
        if (!current->value || strcmp(current->value, headers[i].value) != 0) {
            set_header(pooled_response->handle, current, headers[i]);
        }
    }
    return pooled_response;
}

void response_pool_release(struct response_pool *response_pool,
                           struct pooled_response *pooled_response) {
    if (pooled_response) {
        struct pooled_response **slot = get_slot(response_pool, pooled_response->body);
        destroy_response(*slot);
        *slot = pooled_response;
    }
}

void response_pool_free(struct response_pool *response_pool) {
    for (size_t i = 0; i < RESPONSE_POOL_SLOT_COUNT; i++) {
        destroy_response(response_pool->slots[i]);
    }
}
