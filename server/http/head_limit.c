#include "server/http/head_limit.h"

#include <sys/socket.h>

#include "server/http/problem.h"

enum {
    // Small, because libmicrohttpd zeroes the whole pool after each request.
    CAPACITY_BYTES = 12 * 1024,
    // Request bodies are read through the pool, so a larger one needs fewer reads.
    CAPACITY_WITH_BODY_BYTES = 32 * 1024,
    // The list node for each header, cookie and query parameter.
    VALUE_NODE_BYTES = 64,
    // The status line, libmicrohttpd's own headers and its alignment.
    RESPONSE_OVERHEAD_BYTES = 384,
    // Every response head fits beside a request head of this size.
    SMALL_REQUEST_BYTES = 4096,
};

size_t head_limit_get_capacity(const struct listener_options *options) {
    return options->body_limit ? CAPACITY_WITH_BODY_BYTES : CAPACITY_BYTES;
}

static void reject_request(struct connection *connection) {
    constexpr unsigned status = MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE;
    struct buffer detail = {};
    buffer_format(&detail,
                  "the URL, request headers and response headers must fit in %zu bytes; each "
                  "header, cookie and query parameter takes %d bytes more than its length",
                  head_limit_get_capacity(connection->loop->options), VALUE_NODE_BYTES);
    struct buffer json = {};
    problem_write(&json, status, detail.data, detail.length);
    struct buffer response = {};
    buffer_format(&response,
                  "HTTP/1.1 %u %s\r\nConnection: close\r\n"
                  "Access-Control-Allow-Origin: *\r\nCache-Control: no-store\r\n"
                  "Content-Type: " PROBLEM_CONTENT_TYPE "\r\nContent-Length: %zu\r\n\r\n%s",
                  status, MHD_get_reason_phrase_for(status), json.length, buffer_text(&json));
    // The send buffer is full only if the client has not read earlier responses.
    send(connection->socket, response.data, response.length, MSG_NOSIGNAL | MSG_DONTWAIT);
    shutdown(connection->socket, SHUT_RDWR);
    connection->exchange.status = status;
    connection->is_rejected = true;
    buffer_free(&response);
    buffer_free(&json);
    buffer_free(&detail);
}

static bool check_size(struct connection *connection, size_t size) {
    if (size + RESPONSE_OVERHEAD_BYTES > head_limit_get_capacity(connection->loop->options)) {
        reject_request(connection);
    }
    return !connection->is_rejected;
}

bool head_limit_check_query(struct connection *connection) {
    const char *target = buffer_text(&connection->target);
    size_t size = connection->target.length;
    for (const char *next = strchr(target, '?'); next; next = strchr(next + 1, '&')) {
        size += VALUE_NODE_BYTES;
    }
    return check_size(connection, size);
}

static size_t get_request_size(struct connection *connection) {
    struct MHD_Connection *handle = connection->handle;
    size_t size =
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size;
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): the parameter is a bit mask
    enum MHD_ValueKind kinds = MHD_HEADER_KIND | MHD_COOKIE_KIND | MHD_GET_ARGUMENT_KIND;
    size += VALUE_NODE_BYTES * (size_t)MHD_get_connection_values(handle, kinds, nullptr, nullptr);
    // libmicrohttpd parses a copy of the Cookie header.
    const char *cookies = MHD_lookup_connection_value(handle, MHD_HEADER_KIND, "Cookie");
    return size + (cookies ? strlen(cookies) : 0);
}

bool head_limit_check_response(struct connection *connection, const struct header *headers,
                               size_t header_count) {
    if (!connection->request_size) {
        connection->request_size = get_request_size(connection);
    }
    size_t size = connection->request_size;
    if (size <= SMALL_REQUEST_BYTES) {
        return true;
    }
    for (size_t i = 0; i < header_count; i++) {
        size += strlen(headers[i].name) + strlen(headers[i].value) + strlen(": \r\n");
    }
    return check_size(connection, size);
}
