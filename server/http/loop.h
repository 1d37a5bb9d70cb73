// One HTTP thread: a libmicrohttpd daemon and its connections. Private to server/http. Other
// threads access only `pending_events`, so no other field needs a lock.
#pragma once

#include <microhttpd.h>
#include <pthread.h>
#include <sys/queue.h>

#include "server/http/listener.h"
#include "server/http/response_pool.h"

struct connection {
    struct exchange exchange; // first, so that the pointers are convertible
    struct MHD_Connection *handle;
    struct loop *loop;
    int socket;
    struct in6_addr peer;
    struct buffer target;        // a copy, still percent-encoded
    struct buffer response_body; // owned; from exchange_send_buffer
    struct pooled_response *pooled_response;
    bool is_oversized;
    bool is_rejected;    // by head_limit.c, which has shut the socket down
    size_t request_size; // cached by head_limit.c; 0 until the head is parsed

    bool has_timer; // is in loop->timers
    bool is_closing;
    int64_t timer_started_at_ms;
    TAILQ_ENTRY(connection) timer_link;
    struct connection *next_resumed;
    alignas(max_align_t) char state[];
};

struct accepted_socket {
    int socket;
    struct sockaddr_storage address;
    socklen_t length;
};

struct pending_events {
    struct buffer accepted_sockets; // of struct accepted_socket
    struct connection *resumed;
    size_t eviction_count;
    bool is_stop_requested;
};

struct loop {
    const struct listener_options *options;
    size_t index;
    size_t connection_limit;
    struct MHD_Daemon *daemon;
    struct response_pool response_pool;
    pthread_t thread;
    int64_t now_ms; // by get_monotonic_ms; updated once per iteration

    // Connections that are waiting for their client, ordered by timer_started_at_ms.
    TAILQ_HEAD(, connection) timers;
    size_t connection_count; // excludes closing connections
    size_t exchange_count;
    size_t suspended_count;
    int64_t drain_deadline_ms; // 0 until loop_drain

    int wakeup_fd;
    pthread_mutex_t events_lock;
    bool has_pending_events;
    struct pending_events pending_events;
};

// Call the loop_ functions from other threads. Returns nullptr on failure.
struct loop *loop_start(const struct listener_options *options, size_t index,
                        size_t connection_limit);
void loop_add_connection(struct loop *loop, const struct accepted_socket *accepted);
// Asks the loop to close its least recently active connection.
void loop_evict(struct loop *loop);
void loop_drain(struct loop *loop);
// Blocks until the loop has drained.
void loop_free(struct loop *loop);

// Starts the timeout of the connection's next phase. Call on the loop's thread.
void connection_restart_timer(struct connection *connection);

// libmicrohttpd's callbacks for a request, from exchange.c.
void *exchange_on_target(void *loop, const char *target, struct MHD_Connection *handle);
enum MHD_Result exchange_on_request(void *loop, struct MHD_Connection *handle, const char *path,
                                    const char *method, const char *version, const char *data,
                                    size_t *length, void **request);
void exchange_on_end(void *loop, struct MHD_Connection *handle, void **request,
                     enum MHD_RequestTerminationCode cause);
