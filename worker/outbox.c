#include "worker/outbox.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/counters.h"
#include "base/gzip.h"
#include "base/log_throttle.h"
#include "base/memory.h"
#include "base/shutdown.h"
#include "base/timestamp.h"
#include "storage/postgres/call.h"
#include "storage/postgres/schema.h"
#include "storage/s3/store_error_log.h"
#include "worker/object_rows.h"
#include "worker/store_access.h"

enum {
    JOB_LIMIT = OBJECT_CONNECTION_LIMIT,
    // Jobs are leased and completed in batches of this size, while the other half is in flight.
    BATCH_SIZE = JOB_LIMIT / 2,
    UPLOAD_LIMIT_BYTES = 8 << 20,
};

enum {
    LEASE_DURATION_MS = 30 * SECOND,
    TRANSFER_TIMEOUT_MS = LEASE_DURATION_MS - 5 * SECOND,
    DATABASE_TIMEOUT_MS = 20 * SECOND,
    ITERATION_INTERVAL_MS = 100,
    POLL_INTERVAL_MS = 500,
    // Limits how often successes reschedule an upload that always fails.
    RESCHEDULE_INTERVAL_MS = 2 * SECOND,
    MAINTENANCE_INTERVAL_MS = 5 * SECOND,
    // How long successful uploads may take to bring the outbox under OUTBOX_LIMIT.
    TRIM_DELAY_MS = MINUTE,
    SHUTDOWN_TIMEOUT_MS = 2 * SECOND,
    // The maximum age of the last read of the ownership markers.
    MARKER_MAX_AGE_MS = MINUTE,
    MARKER_MAX_AGE_FOR_DELETION_MS = SECOND,
    MARKER_MAX_AGE_WHILE_REFUSED_MS = 5 * SECOND,
};

enum job_kind {
    JOB_UPLOAD,
    JOB_DELETION,
    JOB_AUDIT, // reads an object to find out whether it is missing
};

static const char *const job_kind_names[] = {"upload", "deletion", "audit"};

struct job {
    struct details_transfer transfer;
    struct worker *worker;
    int64_t started_at;
    enum job_kind kind;
    bool is_refused;
};

// Jobs whose outcome is not saved yet, as the parallel arrays of store.complete_jobs.
struct finished_jobs {
    struct values kinds;
    struct values fight_ids;
    struct values revisions;
    struct values outcomes;
};

struct worker {
    const struct settings *settings;
    struct database *database;
    struct object_store *store;
    struct store_error_log error_log;
    struct outage database_outage;
    struct store_access access;
    struct outage refusal_outage;
    int64_t access_checked_at; // by get_adjustable_monotonic_ms; 0 before the first check

    size_t running_count;
    size_t upload_bytes; // of the running jobs
    struct finished_jobs finished;
    size_t consecutive_failure_count;
    // The start of the latest successful job; 0 once earlier failures have been rescheduled.
    int64_t recovered_at;

    bool run_once;
    bool is_stopping;
    bool is_drained; // the last lease returned no job
    bool has_failed;
    int64_t next_completion_at; // by get_monotonic_ms; the others by get_adjustable_monotonic_ms
    int64_t next_poll_at;
    int64_t next_reschedule_at;
    int64_t next_maintenance_at;
    int64_t next_audit_at;
    int64_t trim_deadline;
};

static enum database_status reschedule_jobs_now(struct database *database, int64_t due_after,
                                                int64_t lease_ended_by, int64_t *job_count) {
    return database_call_for_integer(database, "store.reschedule_jobs_now",
                                     ARGUMENTS(TIME_ARGUMENT("due_after", due_after),
                                               TIME_ARGUMENT("lease_ended_by", lease_ended_by)),
                                     job_count);
}

enum database_status outbox_retry_jobs(struct database *database, int64_t *job_count) {
    return reschedule_jobs_now(database, 0, TIMESTAMP_LATEST, job_count);
}

// Logs the start or the end of a database outage. Returns true for DATABASE_OK.
static bool record_database_status(struct worker *worker, enum database_status status) {
    if (status == DATABASE_OK) {
        outage_end(&worker->database_outage);
    } else {
        outage_report(&worker->database_outage, database_get_error(worker->database));
        worker->has_failed = true;
    }
    return status == DATABASE_OK;
}

// Returns the outcome as store.complete_jobs names it.
static const char *record_outcome(struct worker *worker, const struct job *job) {
    enum details_outcome outcome = job->transfer.outcome;
    if (job->is_refused || (outcome == DETAILS_FAILED && worker->is_stopping)) {
        return "interrupted";
    }
    store_error_log_add(&worker->error_log, &job->transfer);
    if (job->kind == JOB_AUDIT) {
        return outcome == DETAILS_OK       ? "succeeded"
               : outcome == DETAILS_FAILED ? "failed"
                                           : "missing";
    }
    if (outcome == DETAILS_FAILED) {
        counter_add(COUNTER_OUTBOX_FAILURES, 1);
        worker->consecutive_failure_count++;
        worker->has_failed = true;
        return "failed";
    }
    worker->consecutive_failure_count = 0;
    if (outcome == DETAILS_HASH_MISMATCH) {
        return "hash_mismatch";
    }
    counter_add(job->kind == JOB_UPLOAD ? COUNTER_OUTBOX_UPLOADED : COUNTER_OUTBOX_DELETED, 1);
    if (worker->recovered_at < job->started_at) {
        worker->recovered_at = job->started_at;
    }
    return "succeeded";
}

static void finish_job(struct details_transfer *transfer) {
    struct job *job = transfer->context;
    struct worker *worker = job->worker;
    if (!worker->finished.kinds.count) {
        worker->next_completion_at = get_monotonic_ms() + ITERATION_INTERVAL_MS;
    }
    values_add_text(&worker->finished.kinds, job_kind_names[job->kind]);
    values_add_integer(&worker->finished.fight_ids, transfer->identity.fight_id);
    values_add_integer(&worker->finished.revisions, transfer->identity.revision);
    values_add_text(&worker->finished.outcomes, record_outcome(worker, job));
    worker->running_count--;
    worker->upload_bytes -= job->kind == JOB_UPLOAD ? transfer->compressed.length : 0;
    buffer_free(&transfer->compressed);
    free(job);
}

// Sets the size and hash from the body, since the fight's month may have been dropped.
static bool compute_upload_identity(struct details_transfer *transfer) {
    struct buffer json = {};
    bool is_valid = gzip_decompress(&json, transfer->compressed.data, transfer->compressed.length,
                                    INT32_MAX) == GZIP_OK;
    transfer->identity.size = json.length;
    transfer->identity.hash = compute_digest(json.data, json.length);
    buffer_free(&json);
    return is_valid;
}

static void start_job(struct worker *worker, const struct result *rows, size_t row, bool is_audit,
                      int64_t deadline) {
    struct job *job = memory_allocate(1, sizeof *job);
    struct details_transfer *transfer = &job->transfer;
    job->worker = worker;
    job->started_at = get_realtime_ms();
    bool has_hash = object_rows_read_identity(rows, row, &transfer->identity);
    job->kind = is_audit ? JOB_AUDIT : has_hash ? JOB_DELETION : JOB_UPLOAD;
    struct value body = is_audit ? (struct value){} : result_get(rows, row, "body");
    buffer_append(&transfer->compressed, body.data, body.length);
    transfer->deadline = deadline;
    transfer->on_complete = finish_job;
    transfer->context = job;
    worker->running_count++;
    worker->upload_bytes += body.length;
    enum store_access_level required_level =
        job->kind == JOB_DELETION ? STORE_ACCESS_OWNER : STORE_ACCESS_UPLOAD;
    if (worker->access.level < required_level) {
        job->is_refused = worker->access.level != STORE_ACCESS_UNKNOWN;
        transfer->outcome = DETAILS_FAILED;
        transfer->error = worker->access.error;
        finish_job(transfer);
    } else if (job->kind == JOB_AUDIT) {
        details_fetch(worker->store, transfer);
    } else if (job->kind == JOB_DELETION) {
        details_delete(worker->store, transfer);
    } else if (compute_upload_identity(transfer)) {
        details_upload(worker->store, transfer);
    } else {
        transfer->outcome = DETAILS_FAILED;
        set_error(&transfer->error, "the outbox row of fight %lld is not valid gzip",
                  (long long)transfer->identity.fight_id);
        finish_job(transfer);
    }
}

static bool is_store_down(const struct worker *worker) {
    return worker->consecutive_failure_count >= BATCH_SIZE;
}

static bool is_access_older_than(const struct worker *worker, int64_t max_age_ms) {
    return !worker->access_checked_at ||
           get_adjustable_monotonic_ms() - worker->access_checked_at >= max_age_ms;
}

static bool refresh_access(struct worker *worker, bool has_jobs) {
    struct store_access *access = &worker->access;
    if (!record_database_status(worker, store_access_refresh(access, has_jobs))) {
        return false;
    }
    worker->access_checked_at = get_adjustable_monotonic_ms();
    if (access->is_refused) {
        outage_report(&worker->refusal_outage, access->error.message);
        worker->has_failed = true;
    } else if (access->level != STORE_ACCESS_UNKNOWN) {
        outage_end(&worker->refusal_outage);
    }
    return true;
}

// Runs while idle too, so that `status` shows the start and the end of a refusal without delay.
static bool poll_access(struct worker *worker) {
    int64_t max_age_ms =
        worker->access.is_refused ? MARKER_MAX_AGE_WHILE_REFUSED_MS : MARKER_MAX_AGE_MS;
    return !is_access_older_than(worker, max_age_ms) || refresh_access(worker, false);
}

static bool confirm_access(struct worker *worker, const struct result *jobs) {
    // Deletions are the last rows of a lease, and the only ones with a hash.
    bool has_deletions = result_get(jobs, result_count_rows(jobs) - 1, "hash").data != nullptr;
    bool is_current =
        worker->access.level != STORE_ACCESS_UNKNOWN &&
        !(has_deletions && (worker->access.level != STORE_ACCESS_OWNER ||
                            is_access_older_than(worker, MARKER_MAX_AGE_FOR_DELETION_MS)));
    return is_current || refresh_access(worker, true);
}

// While the store is down, it is probed with one job at a time.
static bool lease_jobs(struct worker *worker) {
    if (worker->access.level == STORE_ACCESS_NONE) {
        worker->is_drained = true;
        return true;
    }
    bool is_down = is_store_down(worker);
    bool has_capacity =
        is_down ? !worker->running_count && !worker->run_once
                : worker->running_count <= BATCH_SIZE && worker->upload_bytes < UPLOAD_LIMIT_BYTES;
    if (!has_capacity ||
        ((worker->is_drained || is_down) && get_adjustable_monotonic_ms() < worker->next_poll_at)) {
        return true;
    }
    int64_t deadline = get_monotonic_ms() + TRANSFER_TIMEOUT_MS;
    int64_t now = get_realtime_ms();
    worker->next_poll_at = get_adjustable_monotonic_ms() + POLL_INTERVAL_MS;
    struct result *jobs = nullptr;
    enum database_status status = database_call(
        worker->database, "store.lease_jobs",
        ARGUMENTS(
            TIME_ARGUMENT("now", now), TIME_ARGUMENT("until", now + LEASE_DURATION_MS),
            INTEGER_ARGUMENT("max_rows",
                             is_down ? 1 : (int64_t)(JOB_LIMIT - worker->running_count)),
            INTEGER_ARGUMENT("max_bytes", (int64_t)(UPLOAD_LIMIT_BYTES - worker->upload_bytes)),
            BOOLEAN_ARGUMENT("include_deletions", !worker->access.is_refused)),
        &jobs);
    size_t count = jobs ? result_count_rows(jobs) : 0;
    worker->is_drained = count == 0;
    bool succeeded =
        record_database_status(worker, status) && (!count || confirm_access(worker, jobs));
    for (size_t i = 0; succeeded && i < count; i++) {
        start_job(worker, jobs, i, false, deadline);
    }
    result_free(jobs);
    return succeeded;
}

// Reads the next few stored objects while there is no other work. `serve` cannot record what it
// finds missing, because it is read-only.
static bool start_audit(struct worker *worker) {
    if (worker->running_count || !worker->is_drained ||
        worker->access.level < STORE_ACCESS_UPLOAD ||
        get_adjustable_monotonic_ms() < worker->next_audit_at) {
        return true;
    }
    worker->next_audit_at = get_adjustable_monotonic_ms() + MINUTE;
    struct result *objects = nullptr;
    enum database_status status =
        database_call(worker->database, "store.lease_audit_jobs",
                      ARGUMENTS(TIME_ARGUMENT("now", get_realtime_ms())), &objects);
    for (size_t i = 0; objects && i < result_count_rows(objects); i++) {
        start_job(worker, objects, i, true, get_monotonic_ms() + TRANSFER_TIMEOUT_MS);
    }
    result_free(objects);
    return record_database_status(worker, status);
}

static void free_finished_jobs(struct finished_jobs *finished) {
    values_free(&finished->kinds);
    values_free(&finished->fight_ids);
    values_free(&finished->revisions);
    values_free(&finished->outcomes);
}

static bool complete_jobs(struct worker *worker) {
    struct finished_jobs *finished = &worker->finished;
    size_t count = finished->kinds.count;
    if (!count || (worker->running_count && count < BATCH_SIZE &&
                   get_monotonic_ms() < worker->next_completion_at)) {
        return true;
    }
    enum database_status status =
        database_call(worker->database, "store.complete_jobs",
                      ARGUMENTS(ARRAY_ARGUMENT("kinds", TYPE_TEXT, &finished->kinds),
                                ARRAY_ARGUMENT("fight_ids", TYPE_BIGINT, &finished->fight_ids),
                                ARRAY_ARGUMENT("revisions", TYPE_BIGINT, &finished->revisions),
                                ARRAY_ARGUMENT("outcomes", TYPE_TEXT, &finished->outcomes),
                                TIME_ARGUMENT("now", get_realtime_ms())),
                      nullptr);
    if (!record_database_status(worker, status)) {
        return false;
    }
    free_finished_jobs(finished);
    // An upload may be due under a new key, or may have made its deletion due.
    worker->is_drained = false;
    return true;
}

static bool reschedule_after_success(struct worker *worker) {
    bool is_last_iteration = worker->run_once && !worker->running_count;
    if (!worker->recovered_at ||
        (get_adjustable_monotonic_ms() < worker->next_reschedule_at && !is_last_iteration)) {
        return true;
    }
    int64_t rescheduled_count = 0;
    if (!record_database_status(worker,
                                reschedule_jobs_now(worker->database, get_realtime_ms(),
                                                    worker->recovered_at, &rescheduled_count))) {
        return false;
    }
    worker->recovered_at = 0;
    worker->next_reschedule_at =
        rescheduled_count ? get_adjustable_monotonic_ms() + RESCHEDULE_INTERVAL_MS : 0;
    worker->is_drained &= !rescheduled_count;
    return true;
}

static bool trim_outbox(struct worker *worker) {
    // A refusal must lose nothing, so OUTBOX_LIMIT is suspended while uploads are refused.
    if (worker->access.is_refused && worker->access.level != STORE_ACCESS_UPLOAD) {
        return true;
    }
    for (int64_t lost_count = worker->settings->outbox_limit;
         lost_count && !is_shutdown_requested();) {
        enum database_status status = database_call_for_integer(
            worker->database, "store.trim_outbox",
            ARGUMENTS(INTEGER_ARGUMENT("max_rows", worker->settings->outbox_limit),
                      TIME_ARGUMENT("now", get_realtime_ms())),
            &lost_count);
        if (!record_database_status(worker, status)) {
            return false;
        }
        if (lost_count) {
            counter_add(COUNTER_OUTBOX_LOST, lost_count);
            log_event(LOG_ERROR, "details_lost", LOG_NUMBER("count", lost_count),
                      LOG_TEXT("cause", "the outbox exceeds OUTBOX_LIMIT"));
        }
    }
    return true;
}

// The longest backoff is 6 hours, so a job due later was deferred while the system clock was ahead.
static bool reschedule_after_clock_step(struct worker *worker) {
    return record_database_status(worker, reschedule_jobs_now(worker->database,
                                                              get_realtime_ms() + 7 * HOUR,
                                                              TIMESTAMP_LATEST, &(int64_t){}));
}

// While uploads succeed, trimming waits up to TRIM_DELAY_MS, so a burst loses no details.
static bool run_maintenance(struct worker *worker) {
    int64_t now = get_adjustable_monotonic_ms();
    bool is_draining = worker->running_count && !worker->consecutive_failure_count;
    if (worker->run_once || now < worker->next_maintenance_at ||
        (is_draining && now < worker->trim_deadline)) {
        return true;
    }
    worker->next_maintenance_at = now + MAINTENANCE_INTERVAL_MS;
    worker->trim_deadline = now + TRIM_DELAY_MS;
    return reschedule_after_clock_step(worker) && trim_outbox(worker);
}

static bool run_iteration(struct worker *worker) {
    enum database_status status = schema_check_once(worker->database);
    if (status != DATABASE_OK) {
        return record_database_status(worker, status);
    }
    return complete_jobs(worker) && reschedule_after_success(worker) && poll_access(worker) &&
           lease_jobs(worker) && run_maintenance(worker) && start_audit(worker);
}

static bool has_finished(const struct worker *worker) {
    return worker->run_once && !worker->running_count && !worker->finished.kinds.count &&
           (worker->is_drained || is_store_down(worker));
}

static void run_loop(struct worker *worker) {
    int64_t resume_at = 0;
    while (!is_shutdown_requested()) {
        if (get_monotonic_ms() >= resume_at && !run_iteration(worker)) {
            if (worker->run_once) {
                return;
            }
            resume_at = get_monotonic_ms() + SECOND;
        }
        if (has_finished(worker)) {
            trim_outbox(worker);
            return;
        }
        object_store_run(worker->store, ITERATION_INTERVAL_MS);
    }
}

bool outbox_run_worker(const struct settings *settings, bool run_once) {
    struct worker worker = {
        .settings = settings,
        .store = object_store_create(settings),
        .database_outage = {"outbox_failed", "outbox_recovered"},
        .refusal_outage = {"store_refused", "store_accepted"},
        .run_once = run_once,
        .trim_deadline = get_adjustable_monotonic_ms() + TRIM_DELAY_MS,
    };
    if (!worker.store) {
        return true;
    }
    worker.database = database_create(settings->database_url, DATABASE_TIMEOUT_MS);
    worker.access = (struct store_access){.database = worker.database, .store = worker.store};
    if (!run_once || reschedule_after_clock_step(&worker)) {
        run_loop(&worker);
    }

    // Jobs that outlast the timeout are released, so another process need not wait for their lease.
    for (int64_t end = get_monotonic_ms() + SHUTDOWN_TIMEOUT_MS;
         worker.running_count && get_monotonic_ms() < end;) {
        object_store_run(worker.store, ITERATION_INTERVAL_MS);
    }
    worker.is_stopping = true;
    object_store_free(worker.store);
    store_access_free(&worker.access);
    database_set_timeout(worker.database, SHUTDOWN_TIMEOUT_MS);
    complete_jobs(&worker);
    free_finished_jobs(&worker.finished);
    database_free(worker.database);
    return !worker.has_failed;
}
