// Logs each distinct object store error once, however many transfers fail with it, even when
// failures and successes alternate. Initialize with {}; not thread-safe.
#pragma once

#include "base/log_throttle.h"
#include "storage/s3/details.h"

struct store_error_log {
    struct cause_throttle throttle;
    bool has_logged_failure; // so the next success logs store_recovered
};

void store_error_log_add(struct store_error_log *error_log,
                         const struct details_transfer *transfer);
