// libmicrohttpd 0.9.75 stores the request head (request line and headers) and the response head in
// one fixed-size memory pool. If the response head or the parsed query does not fit, it sends no
// response. These functions predict that case and write a 431 directly to the socket. Private to
// server/http; call them on the loop's thread.
#pragma once

#include "server/http/loop.h"

// Returns the size of the memory pool in bytes.
size_t head_limit_get_capacity(const struct listener_options *options);

// Both checks return false after rejecting the request and shutting down the socket. Call this one
// before libmicrohttpd parses the query of `connection->target`.
bool head_limit_check_query(struct connection *connection);
// Call after the request head is parsed. With no `headers`, checks the smallest possible response.
bool head_limit_check_response(struct connection *connection, const struct header *headers,
                               size_t header_count);
