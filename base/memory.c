#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// jemalloc options. With glibc's per-thread arenas, memory that the cache frees in one arena cannot
// be reused by the others, so serve exceeds CACHE_MB as load shifts between threads. These options
// select one shared arena; small allocations still take no lock.
const char *malloc_conf = "narenas:1,lg_tcache_max:12,dirty_decay_ms:500";

void *abort_if_null(void *pointer) {
    if (!pointer) {
        fputs("chronicles: out of memory\n", stderr);
        abort();
    }
    return pointer;
}

void *memory_allocate(size_t count, size_t size) {
    return abort_if_null(calloc(count ? count : 1, size));
}

void *memory_resize(void *pointer, size_t count, size_t size) {
    return abort_if_null(reallocarray(pointer, count ? count : 1, size));
}

char *memory_copy(const void *data, size_t length) {
    char *copy = memory_resize(nullptr, length + 1, 1);
    if (length) {
        memcpy(copy, data, length);
    }
    copy[length] = '\0';
    return copy;
}
