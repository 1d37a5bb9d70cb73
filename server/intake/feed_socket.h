// A ZeroMQ subscription that also reconnects where libzmq does not. One thread at a time uses it.
// Only this module includes zmq.h.
#pragma once

#include <stddef.h>

#include "base/error.h"

// libzmq closes the connection on a larger frame. PACKET_SIZE_LIMIT is lower, so a moderately
// oversized frame is rejected without losing the frames after it.
enum {
    FEED_MAX_FRAME_BYTES = 8 << 20
};

enum feed_event {
    FEED_NO_FRAME,
    FEED_FRAME,
    FEED_PROTOCOL_ERROR, // an oversized or malformed frame closed the connection
};

struct feed_socket;

// The publisher need not be running. Returns nullptr if libzmq rejects `url`, which must outlive
// the socket.
struct feed_socket *feed_socket_open(const char *url, struct error *error);
void feed_socket_close(struct feed_socket *socket);

// Waits at most 100 ms. `frame` is valid until the next call.
enum feed_event feed_socket_receive(struct feed_socket *socket, const void **frame, size_t *length);
