// Uploads the outbox to the object store, deletes discarded objects, audits stored ones, and
// enforces OUTBOX_LIMIT. Several processes may run it at once.
#pragma once

#include "config/settings.h"
#include "storage/postgres/database.h"

// Runs until is_shutdown_requested(), through outages of the database and of the store. It blocks
// and has its own connection, so give it a thread. With `run_once` it returns when no job is due.
// Returns false if anything failed; the cause is logged. Without a store it returns at once.
bool outbox_run_worker(const struct settings *settings, bool run_once);

// Makes every deferred upload and deletion due now, and counts them. It also ends leases, since
// their process may have died; if it has not, the same bytes are sent twice.
enum database_status outbox_retry_jobs(struct database *database, int64_t *job_count);
