// Validates a command's arguments by the rules of packets and URLs. For an invalid one, each
// function prints an error with `name`, such as "WORLD", and returns false.
#pragma once

#include <stddef.h>

#include "base/buffer.h"

// `max_length` is in characters.
bool arguments_check_text(const char *name, const char *text, ptrdiff_t max_length);

// Writes the normalised code to the empty buffer `code`, as a C string.
bool arguments_read_code(struct buffer *code, const char *name, const char *text);
