// Shared by the libFuzzer targets. Each target asserts invariants that hold for any input.
#pragma once

#include <assert.h>
#include <jansson.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

// The target function. `text` is NUL-terminated, and may contain other NUL bytes.
void fuzz(const char *text, size_t length);

static inline bool is_text(const char *text) {
    return text_count_characters(text, strlen(text)) >= 0;
}
