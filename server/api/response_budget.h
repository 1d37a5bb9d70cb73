// Limits the memory that each client holds in large unread responses, so that one client cannot
// exhaust it. Uses fixed memory. Thread-safe.
#pragma once

#include <netinet/in.h>
#include <stdatomic.h>

#include "cache/cache.h"

struct response_budget;

// One response's part of its client's budget. Zero-initialize.
struct response_reservation {
    atomic_size_t *client_bytes;
    size_t size;
};

struct response_budget *response_budget_create(const struct cache *cache);
void response_budget_free(struct response_budget *budget);

// Returns false, and reserves nothing, if `client` has exceeded its budget. Always succeeds for a
// small response, or for a client with no reservation.
bool response_budget_reserve(struct response_budget *budget, const struct in6_addr *client,
                             size_t size, struct response_reservation *reservation);
void response_budget_release(struct response_reservation *reservation);
