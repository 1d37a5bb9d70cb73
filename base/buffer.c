#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

enum {
    MIN_CAPACITY = 256
};

void buffer_grow(struct buffer *buffer, size_t extra) {
    size_t needed = buffer->length + extra + 1;
    size_t doubled = buffer->capacity ? buffer->capacity * 2 : MIN_CAPACITY;
    buffer->capacity = needed > doubled ? needed : doubled;
    buffer->data = memory_resize(buffer->data, buffer->capacity, 1);
}

void buffer_free(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){};
}

// A response has hundreds of numbers; printf would dominate its serialization time.
char *format_integer(char *destination, int64_t number) {
    uint64_t magnitude = number < 0 ? -(uint64_t)number : (uint64_t)number;
    char *end = destination + 1 + (number < 0);
    for (uint64_t power = 10; power <= magnitude; power *= 10) {
        end++;
    }
    *destination = '-';
    char *next = end;
    do {
        *--next = (char)('0' + magnitude % 10);
        magnitude /= 10;
    } while (magnitude);
    return end;
}

void buffer_append_integer(struct buffer *buffer, int64_t number) {
    buffer_end_at(buffer, format_integer(buffer_reserve(buffer, INTEGER_LENGTH_LIMIT), number));
}

void buffer_append_hex(struct buffer *buffer, const void *data, size_t length) {
    static const char digits[] = "0123456789abcdef";
    const unsigned char *bytes = data;
    char *next = buffer_reserve(buffer, 2 * length);
    for (size_t i = 0; i < length; i++) {
        *next++ = digits[bytes[i] >> 4];
        *next++ = digits[bytes[i] & 15];
    }
    buffer_end_at(buffer, next);
}

void buffer_format(struct buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = nullptr;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    buffer_append(buffer, abort_if_null(length < 0 ? nullptr : text), (size_t)length);
    free(text);
}
