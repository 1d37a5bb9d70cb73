#include "worker/backlogs.h"

#include "base/clock.h"
#include "storage/postgres/call.h"

const struct backlog_statistic backlog_statistics[] = {
    {"rating_backlog", "Rating backlog", COUNTER_RATING_BACKLOG},
    {"rating_backlog_age_seconds", "  its age, in seconds", COUNTER_RATING_BACKLOG_AGE},
    {"outbox", "Outbox", COUNTER_OUTBOX_WAITING},
    {"outbox_bytes", "  its size, in bytes", COUNTER_OUTBOX_BYTES},
    {"outbox_age_seconds", "  its age, in seconds", COUNTER_OUTBOX_AGE},
    {"deletions", "Objects to remove from the store", COUNTER_DELETIONS_WAITING},
    {"details_missing_recent", "Objects found missing in 24 hours", COUNTER_DETAILS_MISSING_RECENT},
    {"store_refused", "Store ownership refusals", COUNTER_STORE_REFUSED},
    {"dead_letters", "Dead letters", COUNTER_DEAD_LETTERS_KEPT},
    {"dead_letters_recent", "  of the last 24 hours", COUNTER_DEAD_LETTERS_RECENT},
    {},
};

enum database_status backlogs_measure(struct database *database) {
    struct result *row = nullptr;
    enum database_status status =
        database_call(database, "maintenance.measure_backlogs",
                      ARGUMENTS(TIME_ARGUMENT("now", get_realtime_ms())), &row);
    for (const struct backlog_statistic *statistic = backlog_statistics; row && statistic->name;
         statistic++) {
        counter_set(statistic->gauge, value_get_integer(result_get(row, 0, statistic->name)));
    }
    result_free(row);
    return status;
}
