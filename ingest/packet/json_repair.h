// Rewrites valid JSON that jansson rejects into JSON that it accepts. Any thread.
//
// A number out of range becomes a string of its text. An escaped lone surrogate, an escaped NUL in
// a key and a container past jansson's depth limit each become a placeholder inside a string: two
// Unicode noncharacters, then the escape's four hex digits, or "deep".
#pragma once

#include "base/buffer.h"

// The end of the string, number or single byte at `start`.
size_t json_find_token_end(const char *text, size_t length, size_t start);

// Appends the rewritten `text` to `output`. Returns whether that holds a placeholder.
bool json_repair_text(struct buffer *output, const char *text, size_t length);
// Converts an offset in the rewritten `text` to one in the original.
size_t json_find_original_offset(const char *text, size_t length, size_t repaired_offset);

// Replaces each placeholder in `text` with U+FFFD. Returns whether there was one.
bool json_replace_placeholders(struct buffer *text);
// Turns the placeholders of escapes in serialized JSON back into those escapes.
void json_restore_escapes(struct buffer *text);
bool json_has_depth_placeholder(const struct buffer *text);
