// Writes JSON directly into a buffer, ten times cheaper than building a tree. The last byte of the
// buffer decides whether a comma is needed, so there is no other state. A top-level value may start
// an empty buffer or follow a line feed.
#pragma once

#include <stdint.h>

#include "base/buffer.h"

// Reserves `length` bytes for a value and returns its write position, after a comma if needed.
static inline char *write_begin(struct buffer *json, size_t length) {
    char *next = buffer_reserve(json, length + 1);
    int last = json->length ? (unsigned char)next[-1] : '\n';
    *next = ',';
    return next + (last != ':' && last != '{' && last != '[' && last != '\n');
}

// `text` is already valid JSON.
static inline void write_raw(struct buffer *json, const char *text, size_t length) {
    char *next = write_begin(json, length);
    buffer_end_at(json, length ? mempcpy(next, text, length) : next);
}

// `bracket` is '{' or '[', then '}' or ']'.
static inline void write_open(struct buffer *json, char bracket) {
    write_raw(json, &bracket, 1);
}

static inline void write_close(struct buffer *json, char bracket) {
    buffer_append_byte(json, bracket);
}

// `key` must not need escaping. Inlined, so that a literal key costs a few stores.
[[gnu::always_inline]]
static inline void write_key(struct buffer *json, const char *key) {
    size_t length = strlen(key);
    char *next = write_begin(json, length + strlen("\"\":"));
    *next++ = '"';
    buffer_end_at(json, mempcpy(mempcpy(next, key, length), "\":", 2));
}

// For a key from untrusted input.
void write_escaped_key(struct buffer *json, const char *key, size_t length);

// Invalid UTF-8 bytes become U+FFFD, so the output is always valid.
void write_string(struct buffer *json, const char *text, size_t length);
// nullptr is written as null.
void write_text(struct buffer *json, const char *text);

void write_null(struct buffer *json);
void write_boolean(struct buffer *json, bool value);
void write_integer(struct buffer *json, int64_t value);
// Written as a string, because JavaScript rounds large numbers.
void write_id(struct buffer *json, int64_t id);
// Writes 1050 as 10.5. `value` must not be negative.
void write_hundredths(struct buffer *json, int64_t value);
void write_time(struct buffer *json, int64_t milliseconds);
