// A per-client rate limit, equivalent to a token bucket, in fixed memory. Thread-safe.
#pragma once

#include <netinet/in.h>
#include <stdint.h>

struct rate_limiter;

struct rate_limiter *rate_limiter_create(int64_t per_minute, int64_t burst);
// Accepts nullptr.
void rate_limiter_free(struct rate_limiter *rate_limiter);

// Hashes a whole IPv4 address, or the /64 prefix of an IPv6 address.
uint64_t rate_limiter_hash_client(const struct in6_addr *client, uint64_t seed);

struct rate_limit_result {
    bool is_granted;
    int64_t remaining;           // requests left in the burst
    int64_t reset_seconds;       // until the full burst is available
    int64_t retry_after_seconds; // until the next request is granted; 0 if this one was
};

// Counts one request. `now_ms` is from a monotonic clock.
struct rate_limit_result rate_limiter_acquire(struct rate_limiter *rate_limiter,
                                              const struct in6_addr *client, int64_t now_ms);
