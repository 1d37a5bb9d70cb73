#include "base/log_throttle.h"

#include <ctype.h>
#include <stdatomic.h>
#include <xxhash.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/timestamp.h"

bool log_throttle_acquire(struct log_throttle *throttle, int64_t interval_ms) {
    int64_t now_ms = get_adjustable_monotonic_ms();
    int64_t until_ms = atomic_load(&throttle->suppressed_until_ms);
    return (!until_ms || now_ms >= until_ms) &&
           atomic_compare_exchange_strong(&throttle->suppressed_until_ms, &until_ms,
                                          now_ms + interval_ms);
}

void outage_report(struct outage *outage, const char *cause) {
    if (log_throttle_acquire(&outage->throttle, LOG_THROTTLE_FOREVER)) {
        log_event(LOG_ERROR, outage->failed_event, LOG_TEXT("cause", cause));
    }
}

bool outage_end(struct outage *outage) {
    // The load keeps the common case, no outage, from writing to a shared cache line.
    _Atomic int64_t *until_ms = &outage->throttle.suppressed_until_ms;
    bool has_ended = atomic_load(until_ms) && atomic_exchange(until_ms, 0);
    if (has_ended) {
        log_event(LOG_INFO, outage->recovered_event);
    }
    return has_ended;
}

static uint64_t hash_without_digits(const char *text) {
    struct buffer filtered = {};
    for (; *text; text++) {
        if (!isdigit((unsigned char)*text)) {
            buffer_append_byte(&filtered, *text);
        }
    }
    uint64_t hash = XXH3_64bits(filtered.data, filtered.length);
    buffer_free(&filtered);
    return hash;
}

bool cause_throttle_acquire(struct cause_throttle *throttle, const char *cause) {
    uint64_t hash = hash_without_digits(cause);
    int64_t now_ms = get_adjustable_monotonic_ms();
    for (size_t i = 0; i < CAUSE_THROTTLE_CAPACITY; i++) {
        if (throttle->causes[i].hash == hash) {
            int64_t last_seen_at_ms = throttle->causes[i].last_seen_at_ms;
            throttle->causes[i].last_seen_at_ms = now_ms;
            return throttle->last_success_at_ms >= last_seen_at_ms &&
                   now_ms - last_seen_at_ms >= MINUTE;
        }
    }
    size_t slot = throttle->insert_count++ % CAUSE_THROTTLE_CAPACITY;
    throttle->causes[slot].hash = hash;
    throttle->causes[slot].last_seen_at_ms = now_ms;
    return true;
}

void cause_throttle_record_success(struct cause_throttle *throttle) {
    throttle->last_success_at_ms = get_adjustable_monotonic_ms();
}
