#include "storage/s3/object_store.h"

#include <ctype.h>
#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/counters.h"
#include "base/digest.h"
#include "base/memory.h"

enum {
    ERROR_BODY_LIMIT_BYTES = 4096,
    ERROR_CODE_SIZE = 64,
    IDLE_TIMEOUT_SECONDS = 10,
};

// The last delay satisfies R2's limit of one write per second per key.
static const int retry_delays_ms[] = {100, 1000};

struct exchange {
    TAILQ_ENTRY(exchange) link;
    const struct object_request *request;
    size_t retry_count;
    int64_t not_before;
    CURL *handle;
    struct curl_slist *headers;
    struct buffer content;
    bool has_overflowed;
    bool is_conditional;
    bool was_condition_rejected;
    char error[CURL_ERROR_SIZE];
};

TAILQ_HEAD(exchanges, exchange);

struct object_store {
    const struct settings *settings;
    struct buffer base_url; // up to the key
    struct buffer sigv4_provider;
    CURLM *multi;
    pthread_mutex_t lock; // guards only `submitted`
    struct exchanges submitted;
    struct exchanges waiting;
    struct exchanges running;
    size_t running_count;
    bool lacks_conditional_put;
};

// The signature covers the path as it is sent, so it must be in S3's canonical form.
static void append_path(struct buffer *url, const char *path) {
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        char *segment = abort_if_null(curl_easy_escape(nullptr, path, (int)length));
        buffer_format(url, "/%s", segment);
        curl_free(segment);
        path += length;
    }
}

struct object_store *object_store_create(const struct settings *settings) {
    if (!settings->s3_endpoint) {
        return nullptr;
    }
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct object_store *store = memory_allocate(1, sizeof *store);
    store->settings = settings;
    buffer_append_text(&store->base_url, settings->s3_endpoint);
    while (store->base_url.data[store->base_url.length - 1] == '/') {
        store->base_url.length--;
    }
    append_path(&store->base_url, settings->s3_bucket);
    append_path(&store->base_url, settings->s3_prefix ? settings->s3_prefix : "");
    buffer_format(&store->sigv4_provider, "aws:amz:%s:s3", settings->s3_region);
    store->multi = abort_if_null(curl_multi_init());
    curl_multi_setopt(store->multi, CURLMOPT_MAXCONNECTS, (long)OBJECT_CONNECTION_LIMIT);
    pthread_mutex_init(&store->lock, nullptr);
    TAILQ_INIT(&store->submitted);
    TAILQ_INIT(&store->waiting);
    TAILQ_INIT(&store->running);
    return store;
}

void object_store_wake(struct object_store *store) {
    curl_multi_wakeup(store->multi);
}

void object_store_send(struct object_store *store, const struct object_request *request) {
    struct exchange *exchange = memory_allocate(1, sizeof *exchange);
    exchange->request = request;
    pthread_mutex_lock(&store->lock);
    bool is_first = TAILQ_EMPTY(&store->submitted);
    TAILQ_INSERT_TAIL(&store->submitted, exchange, link);
    pthread_mutex_unlock(&store->lock);
    if (is_first) {
        object_store_wake(store);
    }
}

static void collect_submitted(struct object_store *store) {
    pthread_mutex_lock(&store->lock);
    TAILQ_CONCAT(&store->waiting, &store->submitted, link);
    pthread_mutex_unlock(&store->lock);
}

static size_t receive_body(char *data, size_t size, size_t count, void *context) {
    struct exchange *exchange = context;
    if (exchange->content.length + size * count >
        exchange->request->size_limit + ERROR_BODY_LIMIT_BYTES) {
        exchange->has_overflowed = true;
        return 0;
    }
    buffer_append(&exchange->content, data, size * count);
    return size * count;
}

static void add_header(struct exchange *exchange, const char *header) {
    exchange->headers = abort_if_null(curl_slist_append(exchange->headers, header));
}

static void set_method_options(struct exchange *exchange) {
    const struct object_request *request = exchange->request;
    const struct buffer *body = &(struct buffer){.data = ""};
    CURL *handle = exchange->handle;
    switch (request->method) {
    case OBJECT_GET:
        // R2 decompresses an object for a client that does not accept gzip.
        curl_easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "gzip");
        curl_easy_setopt(handle, CURLOPT_HTTP_CONTENT_DECODING, 0L);
        break;
    case OBJECT_PUT:
        body = request->body;
        curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, "PUT");
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->length);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, body->data);
        // R2 never sends 100 Continue, and turning the Expect header off breaks the signature.
        curl_easy_setopt(handle, CURLOPT_EXPECT_100_TIMEOUT_MS, 1L);
        add_header(exchange, "Content-Type: application/json");
        if (!request->is_uncompressed) {
            add_header(exchange, "Content-Encoding: gzip");
        }
        add_header(exchange, "Cache-Control: no-transform");
        if (exchange->is_conditional) {
            add_header(exchange, "If-None-Match: *");
        }
        break;
    case OBJECT_DELETE:
        curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, "DELETE");
        break;
    }
    struct digest digest = compute_digest(body->data, body->length);
    struct buffer header = {};
    buffer_append_text(&header, "x-amz-content-sha256: ");
    buffer_append_hex(&header, digest.bytes, sizeof digest.bytes);
    add_header(exchange, buffer_text(&header));
    buffer_free(&header);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, exchange->headers);
}

static void start_transfer(struct object_store *store, struct exchange *exchange,
                           int64_t remaining_ms) {
    const struct settings *settings = store->settings;
    CURL *handle = exchange->handle = abort_if_null(curl_easy_init());
    struct buffer url = {};
    buffer_append(&url, store->base_url.data, store->base_url.length);
    append_path(&url, exchange->request->key);
    curl_easy_setopt(handle, CURLOPT_URL, buffer_text(&url));
    buffer_free(&url);

    curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, buffer_text(&store->sigv4_provider));
    curl_easy_setopt(handle, CURLOPT_USERNAME, settings->s3_access_key_id);
    curl_easy_setopt(handle, CURLOPT_PASSWORD, settings->s3_secret_access_key);
    if (settings->s3_ca_file) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, settings->s3_ca_file);
    }
    // Without a certificate directory, libcurl parses the CA file once and not per connection.
    curl_easy_setopt(handle, CURLOPT_CAPATH, (char *)nullptr);
    // One request per connection, so that a stalled one blocks no other.
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "chronicles/" CHRONICLES_VERSION);

    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)remaining_ms);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)IDLE_TIMEOUT_SECONDS);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, (long)IDLE_TIMEOUT_SECONDS);
    // Otherwise a timeout would block all requests until a hanging DNS lookup ends.
    curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);

    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, exchange);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, exchange->error);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, exchange);
    exchange->is_conditional = exchange->request->method == OBJECT_PUT &&
                               !exchange->request->may_overwrite &&
                               !exchange->was_condition_rejected && !store->lacks_conditional_put;
    set_method_options(exchange);

    exchange->content.length = 0;
    exchange->has_overflowed = false;
    curl_multi_add_handle(store->multi, handle);
    TAILQ_INSERT_TAIL(&store->running, exchange, link);
    store->running_count++;
    counter_add(COUNTER_STORE_GETS + exchange->request->method, 1);
}

static void stop_transfer(struct object_store *store, struct exchange *exchange) {
    TAILQ_REMOVE(&store->running, exchange, link);
    store->running_count--;
    curl_multi_remove_handle(store->multi, exchange->handle);
    curl_easy_cleanup(exchange->handle);
    curl_slist_free_all(exchange->headers);
    exchange->headers = nullptr;
}

static void complete_request(struct exchange *exchange, enum object_status status,
                             const char *cause) {
    counter_add(COUNTER_STORE_FAILURES, status == OBJECT_FAILED);
    exchange->request->on_complete(exchange->request->context, status, &exchange->content, cause);
    buffer_free(&exchange->content);
    free(exchange);
}

// Only the code is taken from an error's body, since the rest may quote the access key.
static void read_error_code(struct buffer *body, char code[ERROR_CODE_SIZE]) {
    const char *found = strstr(buffer_text(body), "<Code>");
    const char *next = found ? found + strlen("<Code>") : nullptr;
    size_t length = 0;
    while (next && length < ERROR_CODE_SIZE - 1 && isalnum((unsigned char)*next)) {
        code[length++] = *next++;
    }
    code[length] = '\0';
}

// S3 asks for a retry of 409 ConditionalRequestConflict or OperationAborted, and of 400
// RequestTimeout.
static bool is_transient_error(long status, const char *code) {
    return status == 408 || status == 409 || status == 429 || status / 100 == 5 ||
           (status == 400 && strcmp(code, "RequestTimeout") == 0);
}

// Whether the response may mean that the store does not implement If-None-Match.
static bool is_unsupported_header_error(long status, const char *code) {
    return status == 501 || (status == 400 && (strcmp(code, "NotImplemented") == 0 ||
                                               strcmp(code, "InvalidArgument") == 0 ||
                                               strcmp(code, "InvalidRequest") == 0));
}

static const char *get_error_hint(long status, const char *code) {
    if (status == 401 || status == 403) {
        return "; check S3_ACCESS_KEY_ID, S3_SECRET_ACCESS_KEY and this machine's clock";
    }
    return is_transient_error(status, code) ? "" : "; check S3_ENDPOINT, S3_BUCKET and S3_REGION";
}

static enum object_status classify_response(struct exchange *exchange, CURLcode result, long status,
                                            const char *code, struct error *error) {
    enum object_method method = exchange->request->method;
    if (result != CURLE_OK && !exchange->has_overflowed) {
        set_error(error, "the request to the store failed: %s",
                  *exchange->error ? exchange->error : curl_easy_strerror(result));
        return OBJECT_FAILED;
    }
    if (status == 200 && method == OBJECT_GET) {
        bool is_within_limit =
            !exchange->has_overflowed && exchange->content.length <= exchange->request->size_limit;
        return is_within_limit ? OBJECT_OK : OBJECT_TOO_LARGE;
    }
    if (status / 100 == 2 && method != OBJECT_GET && !exchange->has_overflowed) {
        return OBJECT_OK;
    }
    if (status == 412 && method == OBJECT_PUT) {
        return OBJECT_EXISTS;
    }
    if (status == 404 && method != OBJECT_PUT && strcmp(code, "NoSuchKey") == 0) {
        return OBJECT_MISSING;
    }
    set_error(error, "the store returned HTTP %ld%s%s%s", status, *code ? " " : "", code,
              get_error_hint(status, code));
    return OBJECT_FAILED;
}

static void complete_transfer(struct object_store *store, CURL *handle, CURLcode result) {
    char *private_data = nullptr;
    long status = 0;
    curl_easy_getinfo(handle, CURLINFO_PRIVATE, &private_data);
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    struct exchange *exchange = (struct exchange *)private_data;
    stop_transfer(store, exchange);

    char code[ERROR_CODE_SIZE] = "";
    if (status / 100 != 2) {
        read_error_code(&exchange->content, code);
    }
    if (exchange->is_conditional && is_unsupported_header_error(status, code)) {
        exchange->was_condition_rejected = true;
        TAILQ_INSERT_TAIL(&store->waiting, exchange, link);
        return;
    }
    // Only a success without the header shows that the header was the cause.
    store->lacks_conditional_put |= exchange->was_condition_rejected && status / 100 == 2;
    if (is_transient_error(status, code) && exchange->retry_count < COUNT_OF(retry_delays_ms)) {
        int delay_ms = retry_delays_ms[exchange->retry_count++];
        exchange->not_before = get_monotonic_ms() + delay_ms;
        // A retry too close to the deadline would report a timeout instead of this error.
        if (exchange->not_before + delay_ms / 2 < exchange->request->deadline) {
            TAILQ_INSERT_TAIL(&store->waiting, exchange, link);
            return;
        }
    }
    struct error error = {""};
    enum object_status outcome = classify_response(exchange, result, status, code, &error);
    complete_request(exchange, outcome, error.message);
}

// Starts or expires the queued requests. Returns `timeout_ms`, reduced to the time until the next
// retry or deadline.
static int start_queued_requests(struct object_store *store, int timeout_ms) {
    collect_submitted(store);
    int64_t now = get_monotonic_ms();
    struct exchange *next = nullptr;
    for (struct exchange *exchange = TAILQ_FIRST(&store->waiting); exchange; exchange = next) {
        next = TAILQ_NEXT(exchange, link);
        int64_t remaining_ms = exchange->request->deadline - now;
        int64_t delay_ms = exchange->not_before - now;
        if (remaining_ms <= 0) {
            TAILQ_REMOVE(&store->waiting, exchange, link);
            complete_request(exchange, OBJECT_FAILED,
                             "a request to the store timed out in the queue, before it was sent");
            timeout_ms = 0;
        } else if (delay_ms <= 0 && store->running_count < OBJECT_CONNECTION_LIMIT) {
            TAILQ_REMOVE(&store->waiting, exchange, link);
            start_transfer(store, exchange, remaining_ms);
        } else {
            int64_t next_event_ms = delay_ms > 0 ? delay_ms : remaining_ms;
            timeout_ms = next_event_ms < timeout_ms ? (int)next_event_ms : timeout_ms;
        }
    }
    return timeout_ms;
}

void object_store_run(struct object_store *store, int timeout_ms) {
    int count;
    curl_multi_poll(store->multi, nullptr, 0, start_queued_requests(store, timeout_ms), nullptr);
    curl_multi_perform(store->multi, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(store->multi, &count));) {
        complete_transfer(store, message->easy_handle, message->data.result);
    }
}

void object_store_free(struct object_store *store) {
    if (!store) {
        return;
    }
    for (struct exchange *exchange; (exchange = TAILQ_FIRST(&store->running));) {
        stop_transfer(store, exchange);
        TAILQ_INSERT_TAIL(&store->waiting, exchange, link);
    }
    collect_submitted(store);
    struct exchange *next = nullptr;
    for (struct exchange *exchange = TAILQ_FIRST(&store->waiting); exchange; exchange = next) {
        next = TAILQ_NEXT(exchange, link);
        complete_request(exchange, OBJECT_FAILED, "the process is stopping");
    }
    curl_multi_cleanup(store->multi);
    pthread_mutex_destroy(&store->lock);
    buffer_free(&store->base_url);
    buffer_free(&store->sigv4_provider);
    free(store);
    curl_global_cleanup();
}
