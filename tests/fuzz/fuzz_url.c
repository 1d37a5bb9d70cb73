// Converts the input, a request's path and query, to a cache key.
#include "handlers/request/request.h"
#include "server/api/url_key_cache.h"
#include "server/http/url.h"
#include "tests/fuzz/fuzz.h"

static void check_problem(const struct response *problem) {
    assert(problem->status == 400 || problem->status == 404);
    assert(problem->is_problem && problem->body.length > 0);
}

static void check_key(const char *target, const struct route *route, struct buffer *key) {
    assert(request_get_route(key->data) == route);
    const char *end = buffer_text(key) + key->length;
    for (const char *next = key->data + 1; next < end; next += strlen(next + 1) + 2) {
        assert((unsigned char)*next < PARAMETER_COUNT && is_text(next + 1));
    }
    struct buffer tracked_target = {};
    struct buffer other_key = {};
    buffer_format(&tracked_target, "%s%cutm_source=chat", target, strchr(target, '?') ? '&' : '?');
    const struct route *other_route = request_make_key(buffer_text(&tracked_target), url_unescape,
                                                       &other_key, &(struct response){});
    assert(other_route == route && other_key.length == key->length);
    assert(memcmp(other_key.data, key->data, key->length) == 0);
    buffer_free(&tracked_target);
    buffer_free(&other_key);
}

// The cache is static, so its slots hold the targets of earlier inputs.
static void check_cached_key(const char *target, const struct route *route, struct buffer *key) {
    static struct url_key_cache cache;
    for (int i = 0; i < 2; i++) {
        struct cache_key found;
        const struct route *other_route =
            url_key_cache_find(&cache, target, &found, &(struct response){});
        assert(other_route == route && found.length == key->length);
        assert(memcmp(found.data, key->data, key->length) == 0);
    }
}

void fuzz(const char *text, size_t) {
    struct buffer key = {};
    struct response problem = {};
    const struct route *route = request_make_key(text, url_unescape, &key, &problem);
    if (route) {
        check_key(text, route, &key);
        check_cached_key(text, route, &key);
    } else {
        check_problem(&problem);
    }
    buffer_free(&key);
    buffer_free(&problem.body);
}
