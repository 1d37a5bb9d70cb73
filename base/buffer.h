// A growable byte array. Zero-initialize, and release with buffer_free. Not thread-safe.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

void buffer_grow(struct buffer *buffer, size_t extra);
void buffer_free(struct buffer *buffer);

// Ensures capacity for `extra` more bytes and a NUL, and returns the write position. Does not
// change the length.
static inline char *buffer_reserve(struct buffer *buffer, size_t extra) {
    if (!buffer->data || buffer->capacity - buffer->length <= extra) {
        buffer_grow(buffer, extra);
    }
    return buffer->data + buffer->length;
}

// Sets the length so that the content ends at `end`, after writing to reserved space.
static inline void buffer_end_at(struct buffer *buffer, const char *end) {
    buffer->length = (size_t)(end - buffer->data);
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t length) {
    if (length) {
        memcpy(buffer_reserve(buffer, length), data, length);
        buffer->length += length;
    }
}

static inline void buffer_append_byte(struct buffer *buffer, char byte) {
    buffer_append(buffer, &byte, 1);
}

static inline void buffer_append_text(struct buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

constexpr size_t INTEGER_LENGTH_LIMIT = sizeof "-9223372036854775808" - 1;

// Writes `number` in decimal, without a NUL, and returns the end of the digits.
char *format_integer(char *destination, int64_t number);
void buffer_append_integer(struct buffer *buffer, int64_t number);
void buffer_append_hex(struct buffer *buffer, const void *data, size_t length);
[[gnu::format(printf, 2, 3)]]
void buffer_format(struct buffer *buffer, const char *format, ...);

// Returns the content as a C string, valid until the buffer is modified.
static inline char *buffer_text(struct buffer *buffer) {
    *buffer_reserve(buffer, 0) = '\0';
    return buffer->data;
}
