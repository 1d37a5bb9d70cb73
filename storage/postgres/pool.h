// Threads with a database connection each, which run jobs for callers who must not wait. Any
// thread may submit.
//
// Every job ends within three seconds. Connections are opened on demand, one at a
// time and with a backoff. While none can be opened, jobs are rejected at once.
#pragma once

#include <sys/queue.h>

#include "storage/postgres/database.h"

enum pool_rejection {
    POOL_DOWN, // a probe has shown that the database is unreachable
    POOL_BUSY, // any other cause: overload, a lock, a timeout or a lost connection
};

// Embedded in the caller's own struct.
struct pool_job {
    // On a pool thread, unless the job was cancelled first.
    void (*run)(struct pool_job *job, struct database *database);
    // At most once, on any thread, perhaps while `run` is still running, or after it has lost its
    // connection. It runs under the pool's lock, so it must not block or submit.
    void (*cancel)(struct pool_job *job, enum pool_rejection cause);
    // Always, and last; it may free the job. After `cancel` it may run under the lock too.
    void (*finish)(struct pool_job *job);
    bool is_high_priority; // uses a separate queue, which is served first

    // Set by the pool. The times are by get_monotonic_ms.
    int64_t submitted;
    int64_t failure_time;
    STAILQ_ENTRY(pool_job) queue_link;
};

struct pool;

// `url` may be nullptr, and must outlive the pool.
struct pool *pool_create(const char *url, size_t connection_count);
// Call it after the last pool_submit(). Queued jobs are cancelled.
void pool_free(struct pool *pool);

void pool_submit(struct pool *pool, struct pool_job *job);

// Whether a job that failed now would get POOL_DOWN.
bool pool_is_database_unreachable(struct pool *pool);

// Sets the gauges of its connections and its queue.
void pool_update_gauges(struct pool *pool);
