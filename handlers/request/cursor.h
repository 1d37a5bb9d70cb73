// A cursor is the sort key of the last row of a page, as URL-safe text. It grants no access, so it
// is not signed. Any thread.
#pragma once

#include "storage/postgres/call.h"

enum {
    CURSOR_PART_LIMIT = 6
};

// The value is the byte that precedes such a part in the decoded cursor.
enum cursor_part_type : char {
    CURSOR_END, // terminates a list of parts
    CURSOR_INTEGER = 'i',
    CURSOR_TIME = 't',
    CURSOR_TEXT = 's',
};

struct cursor_part {
    const char *argument_name;
    enum cursor_part_type type;
};

// The part `name` is the SQL parameter p_cursor_<name>, and the column <name> of the cursor's type.
#define CURSOR_PART(name, type) {"cursor_" #name, CURSOR_##type}
#define CURSOR(...)                                                                                \
    (const struct cursor_part[]) {                                                                 \
        __VA_ARGS__, {                                                                             \
        }                                                                                          \
    }

// `key` has one value for each of `parts`.
void cursor_encode(struct buffer *output, const struct cursor_part *parts, const struct value *key);

// Sets one element of `arguments` for each of `parts`, all null if `text` is nullptr. They point
// into `decoded`, an empty buffer that the caller frees. Returns false if `text` does not encode
// these parts.
bool cursor_decode(const char *text, const struct cursor_part *parts, struct buffer *decoded,
                   struct argument *arguments);
