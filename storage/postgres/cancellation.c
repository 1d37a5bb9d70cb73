#include "storage/postgres/cancellation.h"

#include <poll.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/thread.h"

// A cancel request that overtakes its statement is ignored, so it is repeated.
constexpr int RETRY_INTERVAL_MS = 500;
// After this long, a server that still has not responded no longer blocks new connections.
constexpr int CANCELLATION_TIMEOUT_MS = 30'000;
constexpr int EXIT_TIMEOUT_MS = 500;
constexpr int EXIT_POLL_INTERVAL_MS = 5;

static atomic_int pending_count;
static _Atomic int64_t last_started_at;

// PQcancel blocks and has no timeout, hence the thread. PgBouncer forwards a cancel request only
// while the client's connection is open, hence the wait for the statement's end.
static void *cancel_statement(void *context) {
    PGconn *connection = context;
    PGcancel *cancel = PQgetCancel(connection);
    int64_t deadline = get_monotonic_ms() + CANCELLATION_TIMEOUT_MS;
    char message[256];
    while (PQcancel(cancel, message, sizeof message) && get_monotonic_ms() < deadline) {
        poll(&(struct pollfd){.fd = PQsocket(connection), .events = POLLIN}, 1, RETRY_INTERVAL_MS);
        if (!PQconsumeInput(connection) || !PQisBusy(connection)) {
            break;
        }
    }
    PQfreeCancel(cancel);
    PQfinish(connection);
    pending_count--;
    return nullptr;
}

static void ignore_notice(void *, const PGresult *) {
}

void cancellation_start(PGconn *connection) {
    PQsetNoticeReceiver(connection, ignore_notice, nullptr); // its receiver's context may be freed
    pending_count++;
    last_started_at = get_monotonic_ms();
    pthread_detach(thread_start(cancel_statement, connection));
}

bool cancellation_is_over_limit(int limit) {
    return pending_count > limit && get_monotonic_ms() - last_started_at < CANCELLATION_TIMEOUT_MS;
}

void cancellation_wait(void) {
    for (int64_t deadline = get_monotonic_ms() + EXIT_TIMEOUT_MS;
         pending_count && get_monotonic_ms() < deadline;) {
        poll(nullptr, 0, EXIT_POLL_INTERVAL_MS);
    }
}
