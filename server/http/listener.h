// An HTTP listener on a TCP or Unix socket. It has no routes; its owner supplies hooks. At the
// connection limit it evicts the least recently active connection for each new one. It also closes
// connections that exceed the timeout.
#pragma once

#include "base/address.h"
#include "server/http/exchange.h"

// Hooks run on the connection's HTTP thread and must never block.
typedef void exchange_hook(struct exchange *exchange, void *context);

struct listener_options {
    const char *name; // for the log
    const struct listen_address *address;
    size_t threads;
    size_t max_connections; // lowered to what the descriptor limit allows
    size_t body_limit;      // in bytes; a longer body gets 413. With 0, bodies are discarded.
    size_t state_size;      // of exchange->state
    bool access_log;
    // Applies to each phase: sending the request headers, sending the body, reading the response. 0
    // selects 75 seconds, which exceeds nginx's upstream keep-alive timeout.
    int timeout_ms;

    // Optional; the request headers have arrived. Responding here rejects the request, leaves its
    // body unread and closes the connection. Must not suspend.
    exchange_hook *begin;
    // Optional; data was appended to the body. May free the body; must not respond.
    exchange_hook *receive;
    // The whole request has arrived, or the exchange was resumed. Must send or suspend.
    exchange_hook *respond;
    // Optional; the response is sent or the client has disconnected, possibly before `begin`. Never
    // called while the exchange is suspended.
    exchange_hook *end;
    void *context;
};

struct listener;

// Logs the bound address. Returns nullptr on failure.
struct listener *listener_start(const struct listener_options *options, struct error *error);

// Stops accepting, drains in-flight requests and frees the listener. The drain timeout is 5
// seconds, but suspended exchanges are always awaited, so whatever resumes them must run until this
// returns. Accepts nullptr.
void listener_stop(struct listener *listener);
