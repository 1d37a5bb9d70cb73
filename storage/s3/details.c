#include "storage/s3/details.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/counters.h"
#include "base/gzip.h"
#include "base/timestamp.h"

typedef void response_handler(void *context, enum object_status status, struct buffer *content,
                              const char *cause);

bool details_decode_identity(const struct details_columns *columns,
                             struct details_identity *identity) {
    *identity = (struct details_identity){
        .fight_id = value_get_integer(columns->fight_id),
        .started_at = value_get_time(columns->started_at),
        .revision = value_get_integer(columns->revision),
        .size = (size_t)value_get_integer(columns->size),
    };
    snprintf(identity->world, sizeof identity->world, "%.*s", (int)columns->world.length,
             columns->world.data);
    if (columns->hash.length == sizeof identity->hash) {
        memcpy(&identity->hash, columns->hash.data, columns->hash.length);
    }
    return columns->hash.data != nullptr;
}

static bool matches_identity(const struct details_identity *identity, const char *json,
                             size_t length) {
    if (length != identity->size) {
        return false;
    }
    struct digest hash = compute_digest(json, length);
    return memcmp(hash.bytes, identity->hash.bytes, sizeof hash.bytes) == 0;
}

bool details_decompress(const struct details_identity *identity, const void *compressed,
                        size_t length, struct buffer *json) {
    size_t start = json->length;
    if (gzip_decompress(json, compressed, length, identity->size) == GZIP_OK &&
        matches_identity(identity, json->data + start, json->length - start)) {
        return true;
    }
    json->length = start;
    return false;
}

size_t details_get_size_limit(const struct details_identity *identity) {
    return identity->size + identity->size / 8 + 1024; // gzip can expand its input
}

static void send_request(struct details_transfer *transfer, enum object_method method,
                         response_handler *handler) {
    transfer->request = (struct object_request){
        .method = method,
        .key = transfer->key,
        .body = &transfer->compressed,
        .size_limit = details_get_size_limit(&transfer->identity),
        .deadline = transfer->deadline,
        .on_complete = handler,
        .context = transfer,
    };
    object_store_send(transfer->store, &transfer->request);
}

void details_format_key(const struct details_identity *identity, char key[DETAILS_KEY_SIZE]) {
    char date[TIMESTAMP_SIZE];
    char revision[sizeof ".-9223372036854775808"] = "";
    timestamp_format(identity->started_at, date);
    if (identity->revision > 1) {
        snprintf(revision, sizeof revision, ".%" PRId64, identity->revision);
    }
    snprintf(key, DETAILS_KEY_SIZE, "%s/%.4s/%.2s/%.2s/%" PRId64 "%s.json.gz", identity->world,
             date, date + sizeof "yyyy", date + sizeof "yyyy-mm", identity->fight_id, revision);
}

// Every transfer starts with a GET of the key.
static void start_transfer(struct object_store *store, struct details_transfer *transfer,
                           response_handler *handler) {
    details_format_key(&transfer->identity, transfer->key);
    transfer->store = store;
    send_request(transfer, OBJECT_GET, handler);
}

static void complete_transfer(struct details_transfer *transfer, enum details_outcome outcome,
                              const char *cause) {
    transfer->outcome = outcome;
    if (outcome == DETAILS_FAILED) {
        set_error(&transfer->error, "%s", cause);
    } else if (outcome == DETAILS_MISSING) {
        set_error(&transfer->error, "the store has no object %s", transfer->key);
    } else if (outcome == DETAILS_HASH_MISMATCH) {
        counter_add(COUNTER_STORE_MISMATCHES, 1);
        set_error(&transfer->error, "the object %s does not match its fight's hash", transfer->key);
    }
    transfer->on_complete(transfer);
}

enum details_outcome details_verify_object(const struct details_identity *identity,
                                           enum object_status status, struct buffer *content) {
    if (status != OBJECT_OK) {
        return status == OBJECT_MISSING     ? DETAILS_MISSING
               : status == OBJECT_TOO_LARGE ? DETAILS_HASH_MISMATCH
                                            : DETAILS_FAILED;
    }
    struct buffer json = {};
    bool is_match = details_decompress(identity, content->data, content->length, &json);
    if (!is_match && matches_identity(identity, content->data, content->length)) {
        buffer_free(&json);
        json = *content;
        *content = (struct buffer){};
        gzip_compress(content, json.data, json.length);
        is_match = true;
    }
    buffer_free(&json);
    return is_match ? DETAILS_OK : DETAILS_HASH_MISMATCH;
}

static void handle_fetch_response(void *context, enum object_status status, struct buffer *content,
                                  const char *cause) {
    struct details_transfer *transfer = context;
    enum details_outcome outcome = details_verify_object(&transfer->identity, status, content);
    if (outcome == DETAILS_OK) {
        transfer->compressed = *content;
        *content = (struct buffer){};
    }
    complete_transfer(transfer, outcome, cause);
}

void details_fetch(struct object_store *store, struct details_transfer *transfer) {
    start_transfer(store, transfer, handle_fetch_response);
}

static response_handler handle_get_before_put;

static void handle_put_response(void *context, enum object_status status, struct buffer *,
                                const char *cause) {
    if (status == OBJECT_EXISTS) {
        // The object may be from an earlier PUT of these details whose response was lost.
        send_request(context, OBJECT_GET, handle_get_before_put);
    } else {
        complete_transfer(context, status == OBJECT_OK ? DETAILS_OK : DETAILS_FAILED, cause);
    }
}

// A GET precedes each PUT, because some stores ignore If-None-Match.
static void handle_get_before_put(void *context, enum object_status status, struct buffer *content,
                                  const char *cause) {
    struct details_transfer *transfer = context;
    enum details_outcome outcome = details_verify_object(&transfer->identity, status, content);
    if (outcome != DETAILS_MISSING) {
        complete_transfer(transfer, outcome, cause);
    } else if (transfer->was_put) {
        struct error error;
        set_error(&error, "PUT %s returned 412 Precondition Failed, but GET returned 404 NoSuchKey",
                  transfer->key);
        complete_transfer(transfer, DETAILS_FAILED, error.message);
    } else {
        transfer->was_put = true;
        send_request(transfer, OBJECT_PUT, handle_put_response);
    }
}

void details_upload(struct object_store *store, struct details_transfer *transfer) {
    start_transfer(store, transfer, handle_get_before_put);
}

static void handle_delete_response(void *context, enum object_status status, struct buffer *,
                                   const char *cause) {
    complete_transfer(context, status == OBJECT_FAILED ? DETAILS_FAILED : DETAILS_OK, cause);
}

static void handle_get_before_delete(void *context, enum object_status status,
                                     struct buffer *content, const char *cause) {
    struct details_transfer *transfer = context;
    enum details_outcome outcome = details_verify_object(&transfer->identity, status, content);
    if (outcome == DETAILS_OK) {
        send_request(transfer, OBJECT_DELETE, handle_delete_response);
    } else {
        complete_transfer(transfer, outcome == DETAILS_MISSING ? DETAILS_OK : outcome, cause);
    }
}

void details_delete(struct object_store *store, struct details_transfer *transfer) {
    start_transfer(store, transfer, handle_get_before_delete);
}
