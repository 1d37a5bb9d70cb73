// Allocation that aborts on failure. Every queue and cache is bounded, so running out of memory is
// not recoverable. Release with free(). Thread-safe.
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// Returns `pointer`, the result of an allocating library call; aborts if it is nullptr.
[[gnu::returns_nonnull]]
void *abort_if_null(void *pointer);

// Zeroed.
[[gnu::malloc, gnu::returns_nonnull]]
void *memory_allocate(size_t count, size_t size);
[[gnu::returns_nonnull]]
void *memory_resize(void *pointer, size_t count, size_t size);

// Returns a NUL-terminated copy.
[[gnu::malloc, gnu::returns_nonnull]]
char *memory_copy(const void *data, size_t length);
