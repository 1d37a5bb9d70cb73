#include "server/api/response_budget.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/random_seed.h"
#include "server/api/cached_response.h"
#include "server/api/rate_limiter.h"

enum {
    // Two clients with the same counter share one budget.
    COUNTER_COUNT = 32768,
    CLIENT_BUDGET_BYTES = 4 << 20,
    // Above this excess, which takes several clients, each gets one large response at a time.
    PRESSURE_EXCESS_BYTES = CACHE_EXCESS_LIMIT_BYTES / 2,
};

struct response_budget {
    const struct cache *cache;
    uint64_t seed; // secret, so that no client can choose another's counter
    atomic_size_t client_bytes[COUNTER_COUNT];
};

struct response_budget *response_budget_create(const struct cache *cache) {
    struct response_budget *budget = memory_allocate(1, sizeof *budget);
    budget->cache = cache;
    budget->seed = get_random_seed();
    return budget;
}

void response_budget_free(struct response_budget *budget) {
    free(budget);
}

bool response_budget_reserve(struct response_budget *budget, const struct in6_addr *client,
                             size_t size, struct response_reservation *reservation) {
    if (size <= SMALL_RESPONSE_BYTES) {
        return true;
    }
    atomic_size_t *client_bytes =
        &budget->client_bytes[rate_limiter_hash_client(client, budget->seed) % COUNTER_COUNT];
    size_t limit =
        cache_get_excess_bytes(budget->cache) > PRESSURE_EXCESS_BYTES ? 0 : CLIENT_BUDGET_BYTES;
    if (atomic_fetch_add(client_bytes, size) > limit) {
        atomic_fetch_sub(client_bytes, size);
        return false;
    }
    *reservation = (struct response_reservation){client_bytes, size};
    return true;
}

void response_budget_release(struct response_reservation *reservation) {
    if (reservation->client_bytes) {
        atomic_fetch_sub(reservation->client_bytes, reservation->size);
    }
    *reservation = (struct response_reservation){};
}
