// The monthly partitions. Writes never depend on them: without its month, a fight goes to the
// default partition and is moved later. Call these outside a transaction.
#pragma once

#include "storage/postgres/database.h"

// Adds partitions for the month of `timestamp`, unless the bound on sparse months is reached. After
// a conflict, calls return DATABASE_CONFLICT at once for a few seconds.
enum database_status partitions_add_month(struct database *database, int64_t timestamp);

// Adds this month, the next two and the months in the default partition, and enforces the bound on
// sparse months.
enum database_status partitions_maintain(struct database *database);

// Rates a month's queued fights, then removes the month in one transaction. `month` is its first
// millisecond.
enum database_status partitions_drop_month(struct database *database, int64_t month,
                                           bool keep_details);
