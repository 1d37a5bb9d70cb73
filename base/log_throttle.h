// Keeps a repeating failure from flooding the log. Each struct is zero-initialized, apart from an
// outage's event names.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Limits how often one event is logged. Thread-safe.
struct log_throttle {
    _Atomic int64_t suppressed_until_ms; // by get_adjustable_monotonic_ms; 0 if not suppressed
};

constexpr int64_t LOG_THROTTLE_FOREVER = INT64_MAX / 2;

// Returns true if the caller should log the event, and then false for `interval_ms`.
bool log_throttle_acquire(struct log_throttle *throttle, int64_t interval_ms);

// Logs the first failure of a service, then its recovery. Thread-safe.
struct outage {
    const char *failed_event;
    const char *recovered_event;
    struct log_throttle throttle;
};

void outage_report(struct outage *outage, const char *cause);
// Returns true if an outage was in progress.
bool outage_end(struct outage *outage);

enum {
    CAUSE_THROTTLE_CAPACITY = 16
};

// Logs each distinct cause once, even where failures and successes alternate. Single-threaded.
struct cause_throttle {
    struct {
        uint64_t hash;
        int64_t last_seen_at_ms;
    } causes[CAUSE_THROTTLE_CAPACITY];
    size_t insert_count;
    int64_t last_success_at_ms;
};

// Returns true if `cause` is new, or was last seen both before a success and at least a minute
// ago. Digits in `cause` are ignored, because they are durations and ids.
bool cause_throttle_acquire(struct cause_throttle *throttle, const char *cause);
void cause_throttle_record_success(struct cause_throttle *throttle);
