// The process's counters and gauges, declared with their help text in counters.def. Thread-safe:
// each thread updates its own stripe, with no lock and no shared cache line.
#pragma once

#include <stdint.h>

#include "base/buffer.h"

// The daemon that exports a counter.
enum daemon_name {
    DAEMON_ANY,
    DAEMON_SERVE,
    DAEMON_INTAKE,
    DAEMON_WORK,
};

enum counter {
#define COUNTER(id, daemon, name, help) COUNTER_##id,
#define GAUGE COUNTER
#include "base/counters.def"
#undef COUNTER
#undef GAUGE
    COUNTER_ID_COUNT
};

// Use either counter_add or counter_set on a gauge, never both.
void counter_add(enum counter counter, int64_t amount);
void counter_set(enum counter gauge, int64_t value);
int64_t counter_get(enum counter counter);

// Appends the counters of `daemon` in the Prometheus text format.
void counters_write(struct buffer *output, enum daemon_name daemon);
