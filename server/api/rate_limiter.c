// The generic cell rate algorithm (GCRA). A client's only state is its theoretical arrival time, at
// which its full burst is available again.
//
// Each client hashes to one set of 8 slots. A new client replaces the slot with the smallest
// `theoretical_arrival_time` and inherits that value. The minimum of a set thus never decreases, so
// flooding the table cannot reset a limit.
#include "server/api/rate_limiter.h"

#include <pthread.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/counters.h"
#include "base/memory.h"
#include "base/random_seed.h"

constexpr int64_t NS_PER_MS = 1'000'000;
constexpr int64_t NS_PER_SECOND = 1'000'000'000;

enum {
    SET_COUNT = 16384,
    SLOTS_PER_SET = 8,
    LOCK_COUNT = 256,
};

struct slot {
    uint64_t client;
    int64_t theoretical_arrival_time; // in nanoseconds
};

struct rate_limiter {
    uint64_t seed;
    int64_t emission_interval_ns; // the cost of one request
    int64_t max_backlog_ns;
    union {
        pthread_mutex_t lock;
        char cache_line_padding[64];
    } locks[LOCK_COUNT];
    struct slot sets[SET_COUNT][SLOTS_PER_SET];
};

struct rate_limiter *rate_limiter_create(int64_t per_minute, int64_t burst) {
    struct rate_limiter *rate_limiter = memory_allocate(1, sizeof *rate_limiter);
    rate_limiter->seed = get_random_seed();
    rate_limiter->emission_interval_ns = 60 * NS_PER_SECOND / per_minute;
    int64_t max_burst = INT64_MAX / 4 / rate_limiter->emission_interval_ns;
    rate_limiter->max_backlog_ns =
        (burst < max_burst ? burst : max_burst) * rate_limiter->emission_interval_ns;
    for (size_t i = 0; i < LOCK_COUNT; i++) {
        pthread_mutex_init(&rate_limiter->locks[i].lock, nullptr);
    }
    return rate_limiter;
}

void rate_limiter_free(struct rate_limiter *rate_limiter) {
    free(rate_limiter);
}

static struct slot *find_slot(struct slot *set, uint64_t client, int64_t now_ns) {
    struct slot *victim = set;
    for (struct slot *slot = set; slot < set + SLOTS_PER_SET; slot++) {
        if (slot->client == client) {
            return slot;
        }
        victim = slot->theoretical_arrival_time < victim->theoretical_arrival_time ? slot : victim;
    }
    counter_add(COUNTER_LIMITER_OVERFLOWS, victim->theoretical_arrival_time > now_ns);
    victim->client = client;
    return victim;
}

static int64_t round_up_to_seconds(int64_t nanoseconds) {
    return (nanoseconds + NS_PER_SECOND - 1) / NS_PER_SECOND;
}

uint64_t rate_limiter_hash_client(const struct in6_addr *client, uint64_t seed) {
    size_t length = IN6_IS_ADDR_V4MAPPED(client) ? sizeof *client : sizeof *client / 2;
    return XXH3_64bits_withSeed(client, length, seed);
}

struct rate_limit_result rate_limiter_acquire(struct rate_limiter *rate_limiter,
                                              const struct in6_addr *client, int64_t now_ms) {
    uint64_t hash = rate_limiter_hash_client(client, rate_limiter->seed);
    int64_t now_ns = now_ms * NS_PER_MS;

    pthread_mutex_t *lock = &rate_limiter->locks[hash % SET_COUNT % LOCK_COUNT].lock;
    pthread_mutex_lock(lock);
    struct slot *slot = find_slot(rate_limiter->sets[hash % SET_COUNT], hash, now_ns);
    int64_t backlog_ns =
        slot->theoretical_arrival_time > now_ns ? slot->theoretical_arrival_time - now_ns : 0;
    int64_t excess_ns =
        backlog_ns + rate_limiter->emission_interval_ns - rate_limiter->max_backlog_ns;
    if (excess_ns <= 0) {
        backlog_ns += rate_limiter->emission_interval_ns;
        slot->theoretical_arrival_time = now_ns + backlog_ns;
    }
    pthread_mutex_unlock(lock);

    return (struct rate_limit_result){
        .is_granted = excess_ns <= 0,
        .remaining = excess_ns <= 0 ? -excess_ns / rate_limiter->emission_interval_ns : 0,
        .reset_seconds = round_up_to_seconds(backlog_ns),
        .retry_after_seconds = excess_ns <= 0 ? 0 : round_up_to_seconds(excess_ns),
    };
}
