// Thread creation, timed waits and scheduling hints. Thread-safe.
#pragma once

#include <pthread.h>

// Aborts the process on failure, as allocation does.
pthread_t thread_start(void *(*run)(void *context), void *context);

// Like pthread_cond_wait, with a timeout on the monotonic clock.
void thread_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int timeout_ms);

// Scheduling hints for the calling thread; neither changes its CPU share. The first selects
// SCHED_BATCH, so that it does not preempt other threads on wakeup. The second requests a short
// time slice, so that it does.
void thread_prefer_throughput(void);
void thread_prefer_latency(void);
