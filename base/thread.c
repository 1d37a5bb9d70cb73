#include "base/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

pthread_t thread_start(void *(*run)(void *context), void *context) {
    pthread_t thread;
    int error = pthread_create(&thread, nullptr, run, context);
    if (error) {
        fprintf(stderr, "chronicles: cannot start a thread: %s\n", strerror(error));
        abort();
    }
    return thread;
}

void thread_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int timeout_ms) {
    int64_t deadline_ms = get_monotonic_ms() + timeout_ms;
    struct timespec deadline = {.tv_sec = deadline_ms / 1000,
                                .tv_nsec = deadline_ms % 1000 * 1000000};
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline);
}

void thread_prefer_throughput(void) {
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){});
}

// The kernel's struct sched_attr, which glibc defines only from 2.41. Linux uses `runtime` from
// 6.12.
struct scheduling_attributes {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

void thread_prefer_latency(void) {
    constexpr uint64_t MIN_TIME_SLICE_NS = 100'000;
    struct scheduling_attributes attributes;
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 &&
        attributes.policy == SCHED_OTHER) {
        attributes.runtime = MIN_TIME_SLICE_NS;
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}
