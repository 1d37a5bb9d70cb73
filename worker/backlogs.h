// The gauges that `work` and `status` read from the database.
#pragma once

#include "base/counters.h"
#include "storage/postgres/database.h"

struct backlog_statistic {
    const char *name; // its column of maintenance.measure_backlogs, and its key in `status --json`
    const char *label;
    enum counter gauge;
};

// Ends with {}.
extern const struct backlog_statistic backlog_statistics[];

// Sets the gauge of each of backlog_statistics.
enum database_status backlogs_measure(struct database *database);
