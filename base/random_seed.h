// Unpredictable seeds for hash tables whose keys come from clients. Thread-safe.
#pragma once

#include <stdint.h>

uint64_t get_random_seed(void);
