// Parses untrusted JSON with jansson. Thread-safe.
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

struct json_document {
    json_t *root;          // for the caller to json_decref; nullptr after a failure
    bool has_placeholders; // see json_repair.h
    bool is_too_large;     // the failure is the count of containers, not the syntax
};

// The message of `error` follows a subject ("is not JSON: …") and quotes none of the values. A
// number out of range comes as a string of its text. A string may hold a NUL.
struct json_document json_text_load(const char *text, size_t length, struct error *error);

// Replaces the content of `text` with compact JSON, with sorted keys and no loss of precision.
void json_text_dump(const json_t *json, struct buffer *text);

// Makes this thread allocate JSON in `memory`, or on the heap if it is nullptr, and returns the
// previous arena. Arena values need no json_decref, which saves 20% of the parse time. Modify or
// json_decref a value only while the arena that allocated it is current.
struct arena *json_text_use_arena(struct arena *memory);
