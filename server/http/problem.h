// RFC 9457 problem details. Thread-safe.
#pragma once

#include "base/buffer.h"

#define PROBLEM_CONTENT_TYPE "application/problem+json"

// Appends the JSON object, whose title is the reason phrase of `status`.
void problem_write(struct buffer *json, unsigned status, const char *detail, size_t detail_length);
