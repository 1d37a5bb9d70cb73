// libzmq reconnects after a closed connection, but not after an oversized or malformed frame, and
// it does not detect an unresponsive publisher. In those cases this module subscribes again. It
// reads the previous subscription for another OVERLAP_MS, so an idle relay loses no frame.
#include "server/intake/feed_socket.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <zmq.h>

#include "base/clock.h"
#include "base/counters.h"
#include "base/log_throttle.h"
#include "base/memory.h"

enum {
    RECEIVE_BUFFER_FRAMES = 32,
    POLL_TIMEOUT_MS = 100,
    RETRY_EVENT_TIMEOUT_MS = 250, // libzmq emits CONNECT_RETRIED at once if it will reconnect
    IDLE_TIMEOUT_MS = 60000,
    OVERLAP_MS = 2000,
};

struct feed_socket {
    const char *url;
    void *context;
    void *current;
    void *monitor; // of `current`
    void *previous;
    zmq_msg_t frame;
    int64_t last_received_at; // by get_adjustable_monotonic_ms
    int64_t subscribed_at;    // by get_monotonic_ms
    int64_t disconnected_at;  // by get_monotonic_ms; 0 unless waiting for CONNECT_RETRIED
    bool was_connected;
    struct outage outage;
};

static void set_option(void *socket, int option, int value) {
    zmq_setsockopt(socket, option, &value, sizeof value);
}

static void close_socket(void **socket) {
    if (*socket) {
        zmq_close(*socket);
        *socket = nullptr;
    }
}

static void stop_monitor(struct feed_socket *socket) {
    if (socket->monitor) {
        zmq_socket_monitor(socket->current, nullptr, 0);
        close_socket(&socket->monitor);
    }
    counter_set(COUNTER_FEED_CONNECTED, 0);
}

static void start_monitor(struct feed_socket *socket) {
    // The name is unique, because libzmq releases a closed socket's endpoint asynchronously.
    char name[64];
    snprintf(name, sizeof name, "inproc://feed-%" PRId64, get_monotonic_us());
    zmq_socket_monitor(socket->current, name,
                       ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED |
                           ZMQ_EVENT_CONNECT_RETRIED);
    socket->monitor = zmq_socket(socket->context, ZMQ_PAIR);
    zmq_connect(socket->monitor, name);
}

static bool subscribe(struct feed_socket *socket) {
    socket->last_received_at = get_adjustable_monotonic_ms();
    socket->subscribed_at = get_monotonic_ms();
    socket->disconnected_at = 0;
    socket->was_connected = false;
    void *subscriber = zmq_socket(socket->context, ZMQ_SUB);
    if (!subscriber) {
        return false;
    }
    stop_monitor(socket);
    close_socket(&socket->previous);
    socket->previous = socket->current;
    socket->current = subscriber;
    set_option(subscriber, ZMQ_RCVHWM, RECEIVE_BUFFER_FRAMES);
    // With ZMQ_IPV6, libzmq tries only a host's first address, so set it only for IPv6 literals.
    set_option(subscriber, ZMQ_IPV6, strchr(socket->url, '[') != nullptr);
    zmq_setsockopt(subscriber, ZMQ_MAXMSGSIZE, &(int64_t){FEED_MAX_FRAME_BYTES}, sizeof(int64_t));
    zmq_setsockopt(subscriber, ZMQ_SUBSCRIBE, "", 0);
    start_monitor(socket);
    return zmq_connect(subscriber, socket->url) == 0;
}

static void resubscribe(struct feed_socket *socket) {
    counter_add(COUNTER_FEED_RENEWALS, 1);
    if (!subscribe(socket)) {
        outage_report(&socket->outage, zmq_strerror(zmq_errno()));
    }
}

// A monitor event has two frames: the event number, then the address.
static void read_monitor_events(struct feed_socket *socket) {
    uint16_t event;
    while (zmq_recv(socket->monitor, &event, sizeof event, ZMQ_DONTWAIT) >= 0) {
        zmq_recv(socket->monitor, nullptr, 0, 0);
        bool is_connected = event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
        counter_set(COUNTER_FEED_CONNECTED, is_connected);
        socket->disconnected_at = event == ZMQ_EVENT_DISCONNECTED ? get_monotonic_ms() : 0;
        if (event != ZMQ_EVENT_DISCONNECTED) {
            socket->was_connected = is_connected;
        }
        if (is_connected) {
            outage_end(&socket->outage);
        } else {
            outage_report(&socket->outage, "no connection to a publisher at FEED_URL");
        }
    }
}

static bool receive_frame(struct feed_socket *socket) {
    if (socket->previous && zmq_msg_recv(&socket->frame, socket->previous, ZMQ_DONTWAIT) >= 0) {
        return true;
    }
    if (socket->previous && get_monotonic_ms() - socket->subscribed_at > OVERLAP_MS) {
        close_socket(&socket->previous);
    }
    return zmq_msg_recv(&socket->frame, socket->current, ZMQ_DONTWAIT) >= 0;
}

enum feed_event feed_socket_receive(struct feed_socket *socket, const void **frame,
                                    size_t *length) {
    read_monitor_events(socket);
    if (receive_frame(socket)) {
        socket->last_received_at = get_adjustable_monotonic_ms();
        *frame = zmq_msg_data(&socket->frame);
        *length = zmq_msg_size(&socket->frame);
        return FEED_FRAME;
    }
    if (socket->disconnected_at &&
        get_monotonic_ms() - socket->disconnected_at > RETRY_EVENT_TIMEOUT_MS) {
        bool was_connected = socket->was_connected;
        resubscribe(socket);
        return was_connected ? FEED_PROTOCOL_ERROR : FEED_NO_FRAME;
    }
    if (get_adjustable_monotonic_ms() - socket->last_received_at > IDLE_TIMEOUT_MS) {
        resubscribe(socket);
    }
    zmq_pollitem_t poll_items[] = {{.socket = socket->current, .events = ZMQ_POLLIN},
                                   {.socket = socket->previous, .events = ZMQ_POLLIN}};
    zmq_poll(poll_items, socket->previous ? 2 : 1, POLL_TIMEOUT_MS);
    return FEED_NO_FRAME;
}

struct feed_socket *feed_socket_open(const char *url, struct error *error) {
    struct feed_socket *socket = memory_allocate(1, sizeof *socket);
    socket->url = url;
    socket->outage.failed_event = "feed_disconnected";
    socket->outage.recovered_event = "feed_reconnected";
    socket->context = abort_if_null(zmq_ctx_new());
    zmq_ctx_set(socket->context, ZMQ_BLOCKY, false);
    zmq_msg_init(&socket->frame);
    if (!subscribe(socket)) {
        set_error(error, "FEED_URL must be a ZeroMQ address such as tcp://relay:9500: %s",
                  zmq_strerror(zmq_errno()));
        feed_socket_close(socket);
        return nullptr;
    }
    return socket;
}

void feed_socket_close(struct feed_socket *socket) {
    zmq_msg_close(&socket->frame);
    stop_monitor(socket);
    close_socket(&socket->previous);
    close_socket(&socket->current);
    zmq_ctx_term(socket->context);
    free(socket);
}
