// A per-thread, direct-mapped cache from URL to cache key. Validating and normalizing a URL is a
// third of the user-space cost of a cache hit, and popular URLs have few variants.
#pragma once

#include "cache/cache.h"
#include "handlers/routes.h"

enum {
    URL_KEY_SLOT_COUNT = 512,
    URL_KEY_SLOT_BYTES = 254,
};

// Zero-initialize.
struct url_key_cache {
    struct buffer key_buffer;
    struct url_key_slot {
        uint8_t target_length, key_length;
        char bytes[URL_KEY_SLOT_BYTES]; // the target, then the key
    } slots[URL_KEY_SLOT_COUNT];
};

// Like request_make_key. `key` is valid until the next call.
const struct route *url_key_cache_find(struct url_key_cache *cache, const char *target,
                                       struct cache_key *key, struct response *problem);
void url_key_cache_free(struct url_key_cache *cache);
