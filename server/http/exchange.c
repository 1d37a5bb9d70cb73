#include "server/http/exchange.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "server/http/head_limit.h"
#include "server/http/loop.h"
#include "server/http/problem.h"

static struct connection *get_connection(struct exchange *exchange) {
    return (struct connection *)exchange;
}

bool exchange_has_path(const struct exchange *exchange, const char *path) {
    size_t length = strcspn(exchange->target, "?");
    return strncmp(exchange->target, path, length) == 0 && path[length] == '\0';
}

const char *exchange_get_header(struct exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(get_connection(exchange)->handle, MHD_HEADER_KIND, name);
}

struct header_iteration {
    header_visitor *visit;
    void *context;
};

static enum MHD_Result on_header(void *context, enum MHD_ValueKind, const char *name,
                                 size_t name_length, const char *value, size_t) {
    const struct header_iteration *iteration = context;
    iteration->visit(name, name_length, value ? value : "", iteration->context);
    return MHD_YES;
}

void exchange_visit_headers(struct exchange *exchange, header_visitor *visit, void *context) {
    MHD_get_connection_values_n(get_connection(exchange)->handle, MHD_HEADER_KIND, on_header,
                                &(struct header_iteration){visit, context});
}

// The program never sets a locale, so the names are English.
static const char *get_http_date(void) {
    static thread_local char text[sizeof "Sat, 24 Oct 2026 09:15:34 GMT"];
    static thread_local time_t formatted_at;
    time_t now = (time_t)(get_realtime_ms() / SECOND);
    if (now != formatted_at) {
        formatted_at = now;
        strftime(text, sizeof text, "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&now, &(struct tm){}));
    }
    return text;
}

static void send_response(struct exchange *exchange, unsigned status, const char *content_type,
                          const struct header *headers, const void *body, size_t length) {
    struct connection *connection = get_connection(exchange);
    struct header all_headers[RESPONSE_HEADER_LIMIT];
    size_t count = 0;
    all_headers[count++] = (struct header){"Date", get_http_date()};
    if (connection->loop->drain_deadline_ms) {
        all_headers[count++] = (struct header){"Connection", "close"};
    }
    if (content_type) {
        all_headers[count++] = (struct header){"Content-Type", content_type};
    }
    for (; headers && headers->name; headers++) {
        assert(count < COUNT_OF(all_headers));
        all_headers[count++] = *headers;
    }
    if (!head_limit_check_response(connection, all_headers, count)) {
        return;
    }
    connection->pooled_response =
        response_pool_acquire(&connection->loop->response_pool, body, length, all_headers, count);
    exchange->status = status;
    MHD_queue_response(connection->handle, status, connection->pooled_response->handle);
    connection_restart_timer(connection);
}

void exchange_send(struct exchange *exchange, unsigned status, const struct header *headers,
                   const void *body, size_t length) {
    send_response(exchange, status, nullptr, headers, body, length);
}

void exchange_send_buffer(struct exchange *exchange, unsigned status, const char *content_type,
                          const struct header *headers, struct buffer *body) {
    struct buffer *owned_body = &get_connection(exchange)->response_body;
    *owned_body = *body;
    *body = (struct buffer){};
    send_response(exchange, status, content_type, headers, owned_body->data, owned_body->length);
}

void exchange_send_problem(struct exchange *exchange, unsigned status, const struct header *headers,
                           const char *detail) {
    struct buffer json = {};
    problem_write(&json, status, detail, strlen(detail));
    exchange_send_buffer(exchange, status, PROBLEM_CONTENT_TYPE, headers, &json);
}

// Accepts a target in absolute form (RFC 9112, section 3.2.2).
static const char *strip_origin(const char *target) {
    const char *host = *target == '/' ? nullptr : strstr(target, "://");
    const char *path = host ? strchr(host + strlen("://"), '/') : nullptr;
    return path ? path : target;
}

void *exchange_on_target(void *loop, const char *target, struct MHD_Connection *handle) {
    struct connection *connection =
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    const struct listener_options *options = ((struct loop *)loop)->options;
    connection->target.length = 0;
    buffer_append_text(&connection->target, target ? target : "");
    connection->exchange = (struct exchange){
        .target = strip_origin(buffer_text(&connection->target)),
        .client = connection->peer,
        .is_unix = options->address->socket.ss_family == AF_UNIX,
        .thread_index = connection->loop->index,
        .state = memset(connection->state, 0, options->state_size),
    };
    connection->is_oversized = false;
    connection->request_size = 0;
    connection->loop->exchange_count++;
    if (!connection->is_rejected) {
        head_limit_check_query(connection);
    }
    return connection;
}

static void reject_oversized_body(struct exchange *exchange, size_t limit) {
    char detail[96];
    snprintf(detail, sizeof detail, "the request body must be at most %zu bytes", limit);
    exchange_send_problem(exchange, MHD_HTTP_CONTENT_TOO_LARGE, nullptr, detail);
}

static int64_t get_content_length(struct exchange *exchange) {
    if (exchange_get_header(exchange, "Transfer-Encoding")) {
        return -1;
    }
    // libmicrohttpd has rejected a non-numeric value, so parsing fails only on overflow.
    const char *text = exchange_get_header(exchange, "Content-Length");
    int64_t length = 0;
    return !text || text_parse_integer(text, 0, INT64_MAX, &length) ? length : INT64_MAX;
}

static void begin_request(struct connection *connection, const struct listener_options *options) {
    struct exchange *exchange = &connection->exchange;
    exchange->started_at_us = get_monotonic_us();
    // Checked before the hooks run, so that a rejected request has no side effects.
    if (!head_limit_check_response(connection, nullptr, 0)) {
        return;
    }
    if (options->body_limit) {
        exchange->content_length = get_content_length(exchange);
        connection_restart_timer(connection);
    }
    if (options->begin) {
        options->begin(exchange, options->context);
    }
    if (!exchange->status && exchange->content_length > (int64_t)options->body_limit) {
        reject_oversized_body(exchange, options->body_limit);
    }
}

// libmicrohttpd cannot respond during an upload, so the rest of an oversized body is discarded.
static void receive_body(struct connection *connection, const struct listener_options *options,
                         const char *data, size_t length) {
    size_t limit = options->body_limit;
    struct buffer *body = &connection->exchange.body;
    if (connection->is_oversized || length > limit - body->length) {
        connection->is_oversized = limit > 0;
        buffer_free(body);
    } else {
        buffer_append(body, data, length);
        if (options->receive) {
            options->receive(&connection->exchange, options->context);
        }
    }
}

enum MHD_Result exchange_on_request(void *loop, struct MHD_Connection *, const char *path,
                                    const char *method, const char *version, const char *data,
                                    size_t *length, void **request) {
    const struct listener_options *options = ((struct loop *)loop)->options;
    struct connection *connection = *request;
    struct exchange *exchange = &connection->exchange;
    if (connection->is_rejected) {
        return MHD_NO;
    }
    if (!exchange->method) {
        // Responding in this first call closes the connection, so only rejections do.
        exchange->method = method;
        begin_request(connection, options);
        // A NUL truncates our copy of the target, which then ends too far before `version`.
        if (!exchange->status && version > path + connection->target.length + 1) {
            exchange_send_problem(exchange, MHD_HTTP_BAD_REQUEST, nullptr,
                                  "the URL must not contain a NUL byte");
        }
    } else if (*length) {
        receive_body(connection, options, data, *length);
        *length = 0;
    } else if (connection->is_oversized) {
        reject_oversized_body(exchange, options->body_limit);
    } else {
        options->respond(exchange, options->context);
    }
    return connection->is_rejected ? MHD_NO : MHD_YES;
}

static void log_request(const struct exchange *exchange, const char *listener) {
    char client[INET6_ADDRSTRLEN];
    log_event(LOG_INFO, "request", LOG_TEXT("listener", listener),
              LOG_TEXT("client", address_format(&exchange->client, client)),
              LOG_TEXT("method", exchange->method), LOG_TEXT("target", exchange->target),
              LOG_NUMBER("status", exchange->status),
              LOG_NUMBER("microseconds", get_monotonic_us() - exchange->started_at_us));
}

void exchange_on_end(void *loop, struct MHD_Connection *, void **request,
                     enum MHD_RequestTerminationCode) {
    const struct listener_options *options = ((struct loop *)loop)->options;
    struct connection *connection = *request;
    if (!connection) {
        return;
    }
    *request = nullptr;
    struct exchange *exchange = &connection->exchange;
    if (options->access_log && exchange->status && exchange->method) {
        log_request(exchange, options->name);
    }
    if (options->end) {
        options->end(exchange, options->context);
    }
    exchange->status = 0;
    response_pool_release(&connection->loop->response_pool, connection->pooled_response);
    connection->pooled_response = nullptr;
    buffer_free(&exchange->body);
    buffer_free(&connection->response_body);
    connection->loop->exchange_count--;
    connection_restart_timer(connection);
}
