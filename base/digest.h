// SHA-256. Thread-safe.
#pragma once

#include <stddef.h>

struct digest {
    unsigned char bytes[32];
};

struct digest compute_digest(const void *data, size_t length);
