#include "server/api/url_key_cache.h"

#include <xxhash.h>

#include "handlers/request/request.h"
#include "server/http/url.h"

const struct route *url_key_cache_find(struct url_key_cache *cache, const char *target,
                                       struct cache_key *key, struct response *problem) {
    size_t length = strlen(target);
    struct url_key_slot *slot = &cache->slots[XXH3_64bits(target, length) % URL_KEY_SLOT_COUNT];
    if (slot->key_length && slot->target_length == length &&
        memcmp(slot->bytes, target, length) == 0) {
        *key = (struct cache_key){slot->bytes + length, slot->key_length};
        return request_get_route(slot->bytes + length);
    }
    const struct route *route = request_make_key(target, url_unescape, &cache->key_buffer, problem);
    *key = (struct cache_key){cache->key_buffer.data, cache->key_buffer.length};
    if (route && length + key->length <= URL_KEY_SLOT_BYTES) {
        slot->target_length = (uint8_t)length;
        slot->key_length = (uint8_t)key->length;
        memcpy(slot->bytes, target, length);
        memcpy(slot->bytes + length, key->data, key->length);
    }
    return route;
}

void url_key_cache_free(struct url_key_cache *cache) {
    buffer_free(&cache->key_buffer);
}
