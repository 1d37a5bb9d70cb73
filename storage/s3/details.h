// A fight's details as an object in the store: its key, and its fetch, upload and deletion. An
// object with another hash under that key is never returned, overwritten or deleted. Threading is
// as in storage/s3/object_store.h.
#pragma once

#include "base/digest.h"
#include "storage/postgres/pg_decoder.h"
#include "storage/s3/object_store.h"

enum {
    DETAILS_WORLD_SIZE = 40,
    DETAILS_KEY_SIZE = 128,
};

// The object's key and expected content. It has no padding, so its bytes can be a cache key.
struct details_identity {
    int64_t fight_id;
    int64_t started_at;
    int64_t revision;
    size_t size;        // of the JSON
    struct digest hash; // of the JSON
    char world[DETAILS_WORLD_SIZE];
};

// The columns that hold an identity. Callers fill them in by name.
struct details_columns {
    struct value fight_id, world, started_at, revision, size, hash;
};

// Returns false if `hash` is null.
bool details_decode_identity(const struct details_columns *columns,
                             struct details_identity *identity);

// Appends the decompressed JSON if its size and hash match `identity`; otherwise returns false.
bool details_decompress(const struct details_identity *identity, const void *compressed,
                        size_t length, struct buffer *json);

enum details_outcome {
    DETAILS_OK,
    DETAILS_MISSING,       // only from a fetch
    DETAILS_HASH_MISMATCH, // the key holds another object, which is left unchanged
    DETAILS_FAILED,
};

void details_format_key(const struct details_identity *identity, char key[DETAILS_KEY_SIZE]);
// The largest object that can hold these details.
size_t details_get_size_limit(const struct details_identity *identity);
// Classifies the response to a GET. With DETAILS_OK, `content` is gzipped, also if it arrived
// uncompressed.
enum details_outcome details_verify_object(const struct details_identity *identity,
                                           enum object_status status, struct buffer *content);

// Zero it and set the first four fields. It must not move until `on_complete` is called.
struct details_transfer {
    struct details_identity identity;
    int64_t deadline; // by get_monotonic_ms
    void (*on_complete)(struct details_transfer *transfer);
    void *context;

    struct buffer compressed; // what an upload sends, or a fetch received; the caller frees it
    enum details_outcome outcome;
    struct error error; // for every outcome but DETAILS_OK

    struct object_store *store;
    struct object_request request;
    char key[DETAILS_KEY_SIZE];
    bool was_put;
};

void details_fetch(struct object_store *store, struct details_transfer *transfer);
// The outcome is also DETAILS_OK if the store already has these details.
void details_upload(struct object_store *store, struct details_transfer *transfer);
// The outcome is also DETAILS_OK if the key does not exist.
void details_delete(struct object_store *store, struct details_transfer *transfer);
