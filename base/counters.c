#include "base/counters.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/prometheus.h"

// Threads beyond this number share stripes, which is slower but correct.
enum {
    STRIPE_COUNT = 32
};

static const struct {
    enum daemon_name daemon;
    const char *type;
    const char *name;
    const char *help;
} definitions[COUNTER_ID_COUNT] = {
#define COUNTER(id, daemon, name, help) {DAEMON_##daemon, "counter", "chronicles_" name, help},
#define GAUGE(id, daemon, name, help) {DAEMON_##daemon, "gauge", "chronicles_" name, help},
#include "base/counters.def"
};

static struct stripe {
    alignas(64) _Atomic int64_t values[COUNTER_ID_COUNT];
} stripes[STRIPE_COUNT];

void counter_add(enum counter counter, int64_t amount) {
    static atomic_uint thread_count;
    static thread_local struct stripe *stripe;
    if (!stripe) {
        stripe = &stripes[atomic_fetch_add(&thread_count, 1) % STRIPE_COUNT];
    }
    atomic_fetch_add_explicit(&stripe->values[counter], amount, memory_order_relaxed);
}

void counter_set(enum counter gauge, int64_t value) {
    atomic_store_explicit(&stripes[0].values[gauge], value, memory_order_relaxed);
}

int64_t counter_get(enum counter counter) {
    int64_t sum = 0;
    for (size_t i = 0; i < STRIPE_COUNT; i++) {
        sum += atomic_load_explicit(&stripes[i].values[counter], memory_order_relaxed);
    }
    return sum;
}

void counters_write(struct buffer *output, enum daemon_name daemon) {
    const char *previous = "";
    for (enum counter i = 0; i < COUNTER_ID_COUNT; i++) {
        if (definitions[i].daemon != DAEMON_ANY && definitions[i].daemon != daemon) {
            continue;
        }
        const char *name = definitions[i].name;
        size_t family_length = strcspn(name, "{");
        if (strncmp(name, previous, family_length + 1) != 0) {
            char *family = memory_copy(name, family_length);
            prometheus_write_header(output, family, definitions[i].type, definitions[i].help);
            free(family);
        }
        prometheus_write_sample(output, name, nullptr, counter_get(i));
        previous = name;
    }
}
