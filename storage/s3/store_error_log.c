#include "storage/s3/store_error_log.h"

#include "base/log.h"
#include "base/log_throttle.h"

void store_error_log_add(struct store_error_log *error_log,
                         const struct details_transfer *transfer) {
    struct log_field cause = LOG_TEXT("cause", transfer->error.message);
    if (transfer->outcome == DETAILS_OK) {
        cause_throttle_record_success(&error_log->throttle);
        if (error_log->has_logged_failure) {
            error_log->has_logged_failure = false;
            log_event(LOG_INFO, "store_recovered");
        }
    } else if (cause_throttle_acquire(&error_log->throttle, transfer->error.message)) {
        if (transfer->outcome == DETAILS_FAILED) {
            error_log->has_logged_failure = true;
            log_event(LOG_ERROR, "store_failed", cause);
        } else {
            log_event(LOG_WARNING,
                      transfer->outcome == DETAILS_MISSING ? "object_missing" : "object_mismatch",
                      cause);
        }
    }
}
