// A client of one bucket of R2 or another S3 store. Many requests run at once, each bounded in size
// and time. One thread drives it with object_store_run, and all callbacks are made there.
#pragma once

#include "config/settings.h"

enum {
    // Further requests are queued.
    OBJECT_CONNECTION_LIMIT = 64
};

enum object_method {
    OBJECT_GET,
    OBJECT_PUT, // with If-None-Match, which some stores ignore or reject: GET the key first
    OBJECT_DELETE,
};

enum object_status {
    OBJECT_OK,
    OBJECT_MISSING,   // the bucket exists, and the key does not
    OBJECT_EXISTS,    // a conditional PUT found an object under the key
    OBJECT_TOO_LARGE, // a GET found more than `size_limit` bytes
    OBJECT_FAILED,    // a PUT or a DELETE may have taken effect, or may do so later
};

// The caller owns it, its key and its body, and must not change them until `on_complete` is called.
struct object_request {
    enum object_method method;
    const char *key;           // without S3_PREFIX
    const struct buffer *body; // JSON, gzipped unless `is_uncompressed`
    bool is_uncompressed;
    bool may_overwrite; // a PUT without If-None-Match
    size_t size_limit;
    int64_t deadline; // by get_monotonic_ms; includes the time in the queue and the retries
    // `content` is what a GET read, as it is stored, and the callback may take ownership of it.
    // `cause` is the error message, and contains no secret.
    void (*on_complete)(void *context, enum object_status status, struct buffer *content,
                        const char *cause);
    void *context;
};

// Returns nullptr if S3_ENDPOINT is not set. `settings` must outlive the store.
struct object_store *object_store_create(const struct settings *settings);
// Completes the pending requests with OBJECT_FAILED. Accepts nullptr.
void object_store_free(struct object_store *store);

// May be called from any thread and from callbacks. It never calls `on_complete` itself.
void object_store_send(struct object_store *store, const struct object_request *request);

// Waits up to `timeout_ms` for I/O, then advances the requests and calls their callbacks.
void object_store_run(struct object_store *store, int timeout_ms);
// Interrupts the wait of object_store_run(). May be called from any thread.
void object_store_wake(struct object_store *store);
