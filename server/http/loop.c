#include "server/http/loop.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/counters.h"
#include "base/memory.h"
#include "base/thread.h"
#include "server/http/head_limit.h"

enum {
    DEFAULT_TIMEOUT_MS = 75000,
    DRAIN_TIMEOUT_MS = 5000,
};

static void stop_timer(struct connection *connection) {
    if (connection->has_timer) {
        TAILQ_REMOVE(&connection->loop->timers, connection, timer_link);
        connection->has_timer = false;
    }
}

void connection_restart_timer(struct connection *connection) {
    stop_timer(connection);
    if (!connection->is_closing) {
        connection->timer_started_at_ms = connection->loop->now_ms;
        connection->has_timer = true;
        TAILQ_INSERT_TAIL(&connection->loop->timers, connection, timer_link);
    }
}

// libmicrohttpd detects the shutdown in its next iteration and closes the socket.
static void close_connection(struct connection *connection, enum counter counter) {
    counter_add(counter, 1);
    if (connection->exchange.status) {
        // Reset the connection, so that the kernel discards the unread response.
        setsockopt(connection->socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    }
    shutdown(connection->socket, SHUT_RDWR);
    stop_timer(connection);
    connection->is_closing = true;
    connection->loop->connection_count--;
}

static bool evict_connection(struct loop *loop) {
    struct connection *least_recently_active = TAILQ_FIRST(&loop->timers);
    if (least_recently_active) {
        close_connection(least_recently_active, COUNTER_CONNECTIONS_EVICTED);
    }
    return least_recently_active != nullptr;
}

// libmicrohttpd's own timeout restarts with every byte, so it never closes a slow sender. Returns
// the milliseconds until the next timeout.
static int close_timed_out_connections(struct loop *loop) {
    int timeout_ms = loop->options->timeout_ms ? loop->options->timeout_ms : DEFAULT_TIMEOUT_MS;
    struct connection *first;
    while ((first = TAILQ_FIRST(&loop->timers)) &&
           first->timer_started_at_ms + timeout_ms <= loop->now_ms) {
        close_connection(first, COUNTER_CONNECTIONS_TIMED_OUT);
    }
    return first ? (int)(first->timer_started_at_ms + timeout_ms - loop->now_ms) : timeout_ms;
}

static void on_connection(void *context, struct MHD_Connection *handle, void **socket_context,
                          enum MHD_ConnectionNotificationCode change) {
    struct loop *loop = context;
    struct connection *connection = *socket_context;
    if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
        stop_timer(connection);
        loop->connection_count -= !connection->is_closing;
        counter_add(COUNTER_CONNECTIONS, -1);
        buffer_free(&connection->target);
        free(connection);
        return;
    }
    *socket_context = connection =
        memory_allocate(1, sizeof *connection + loop->options->state_size);
    connection->handle = handle;
    connection->loop = loop;
    connection->socket =
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    address_from_socket(
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr,
        &connection->peer);
    connection_restart_timer(connection);
    loop->connection_count++;
    counter_add(COUNTER_CONNECTIONS, 1);
}

static struct pending_events *lock_pending_events(struct loop *loop) {
    pthread_mutex_lock(&loop->events_lock);
    return &loop->pending_events;
}

// Signals with the lock held, because the loop may be freed once it has read the events.
static void signal_and_unlock(struct loop *loop) {
    if (!loop->has_pending_events) {
        loop->has_pending_events = true;
        eventfd_write(loop->wakeup_fd, 1);
    }
    pthread_mutex_unlock(&loop->events_lock);
}

void loop_add_connection(struct loop *loop, const struct accepted_socket *accepted) {
    buffer_append(&lock_pending_events(loop)->accepted_sockets, accepted, sizeof *accepted);
    signal_and_unlock(loop);
}

void loop_evict(struct loop *loop) {
    lock_pending_events(loop)->eviction_count++;
    signal_and_unlock(loop);
}

void loop_drain(struct loop *loop) {
    lock_pending_events(loop)->is_stop_requested = true;
    signal_and_unlock(loop);
}

bool exchange_may_suspend(const struct exchange *exchange) {
    const struct loop *loop = ((const struct connection *)exchange)->loop;
    return loop->suspended_count * 2 < loop->connection_limit;
}

void exchange_suspend(struct exchange *exchange) {
    struct connection *connection = (struct connection *)exchange;
    stop_timer(connection);
    connection->loop->suspended_count++;
    counter_add(COUNTER_SUSPENDED, 1);
    MHD_suspend_connection(connection->handle);
}

void exchange_resume(struct exchange *exchange) {
    struct connection *connection = (struct connection *)exchange;
    struct loop *loop = connection->loop;
    struct pending_events *events = lock_pending_events(loop);
    connection->next_resumed = events->resumed;
    events->resumed = connection;
    signal_and_unlock(loop);
}

static void add_connection(struct loop *loop, const struct accepted_socket *accepted) {
    if (loop->connection_count < loop->connection_limit || evict_connection(loop)) {
        // MHD_add_connection closes the socket on failure.
        MHD_add_connection(loop->daemon, accepted->socket,
                           (const struct sockaddr *)&accepted->address, accepted->length);
    } else {
        counter_add(COUNTER_CONNECTIONS_EVICTED, 1);
        close(accepted->socket);
    }
}

static void process_pending_events(struct loop *loop) {
    eventfd_read(loop->wakeup_fd, &(eventfd_t){});
    struct pending_events events = *lock_pending_events(loop);
    loop->pending_events = (struct pending_events){};
    loop->has_pending_events = false;
    pthread_mutex_unlock(&loop->events_lock);

    for (struct connection *connection = events.resumed; connection;
         connection = connection->next_resumed) {
        loop->suspended_count--;
        counter_add(COUNTER_SUSPENDED, -1);
        connection_restart_timer(connection);
        MHD_resume_connection(connection->handle);
    }
    for (size_t i = 0; i < events.eviction_count; i++) {
        evict_connection(loop);
    }
    for (size_t i = 0; i < events.accepted_sockets.length / sizeof(struct accepted_socket); i++) {
        add_connection(loop, (const struct accepted_socket *)events.accepted_sockets.data + i);
    }
    buffer_free(&events.accepted_sockets);
    if (events.is_stop_requested) {
        loop->drain_deadline_ms = loop->now_ms + DRAIN_TIMEOUT_MS;
    }
}

// Blocks in poll rather than in libmicrohttpd: when 0.9.75 receives exactly 128 events, it waits
// for more before processing them.
static void *run_loop(void *context) {
    struct loop *loop = context;
    struct pollfd poll_fds[] = {
        {MHD_get_daemon_info(loop->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0},
        {loop->wakeup_fd, POLLIN, 0},
    };
    for (;;) {
        int timeout_ms = close_timed_out_connections(loop);
        MHD_UNSIGNED_LONG_LONG daemon_timeout_ms;
        bool is_busy = MHD_get_timeout(loop->daemon, &daemon_timeout_ms) == MHD_YES;
        if (loop->drain_deadline_ms && !loop->suspended_count) {
            if ((!loop->exchange_count && !is_busy) || loop->now_ms >= loop->drain_deadline_ms) {
                return nullptr;
            }
            timeout_ms = (int)(loop->drain_deadline_ms - loop->now_ms);
        }
        poll(poll_fds, COUNT_OF(poll_fds), is_busy ? 0 : timeout_ms);
        loop->now_ms = get_monotonic_ms();
        if (poll_fds[1].revents) {
            process_pending_events(loop);
        }
        MHD_run(loop->daemon);
    }
}

static void destroy_loop(struct loop *loop) {
    if (loop->daemon) {
        MHD_stop_daemon(loop->daemon);
    }
    response_pool_free(&loop->response_pool);
    close(loop->wakeup_fd);
    pthread_mutex_destroy(&loop->events_lock);
    free(loop);
}

struct loop *loop_start(const struct listener_options *options, size_t index,
                        size_t connection_limit) {
    struct loop *loop = memory_allocate(1, sizeof *loop);
    loop->options = options;
    loop->index = index;
    loop->connection_limit = connection_limit;
    TAILQ_INIT(&loop->timers);
    pthread_mutex_init(&loop->events_lock, nullptr);
    loop->wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    size_t memory_limit_bytes = head_limit_get_capacity(options);
    // libmicrohttpd's Date header takes glibc's time zone lock per response; exchange.c adds its
    // own.
    loop->daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_TURBO | MHD_USE_NO_LISTEN_SOCKET |
                                        MHD_ALLOW_SUSPEND_RESUME | MHD_USE_SUPPRESS_DATE_NO_CLOCK,
                                    0, nullptr, nullptr, exchange_on_request, loop,         //
                                    MHD_OPTION_URI_LOG_CALLBACK, exchange_on_target, loop,  //
                                    MHD_OPTION_NOTIFY_COMPLETED, exchange_on_end, loop,     //
                                    MHD_OPTION_NOTIFY_CONNECTION, on_connection, loop,      //
                                    MHD_OPTION_CONNECTION_MEMORY_LIMIT, memory_limit_bytes, //
                                    MHD_OPTION_CONNECTION_LIMIT, UINT_MAX,                  //
                                    MHD_OPTION_END);
    if (loop->wakeup_fd < 0 || !loop->daemon) {
        destroy_loop(loop);
        return nullptr;
    }
    loop->thread = thread_start(run_loop, loop);
    return loop;
}

void loop_free(struct loop *loop) {
    pthread_join(loop->thread, nullptr);
    destroy_loop(loop);
}
