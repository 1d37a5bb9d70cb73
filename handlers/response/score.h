// Computes a value's percentile from a board's quantiles. Any thread.
#pragma once

#include "storage/postgres/pg_decoder.h"

enum {
    NO_SCORE = -1
};

// Returns 0 to 100, or NO_SCORE for an empty board. `quantiles` is a value of boards.quantiles.
int compute_score(int64_t value, struct value quantiles);
