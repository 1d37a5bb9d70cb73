#include "storage/postgres/schema.h"

#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/embedded.h"
#include "queries.h"
#include "storage/postgres/call.h"
#include "storage/postgres/normalized_codes.h"

#define MIGRATIONS_DIRECTORY "sql/migrations/"
#define FUNCTIONS_DIRECTORY "sql/functions/"

// Readers wait while a migration asks for its locks, so this is the minimum delay between attempts.
constexpr int MIN_RETRY_DELAY_MS = 1000;

struct schema_state {
    int64_t version;
    bool has_own_functions;
};

struct migration {
    struct migration_report *report;
    const struct embedded_file *file; // of the last attempt; nullptr once none is missing
    int64_t found_version;
    bool activated_functions;
};

static bool is_in_directory(const struct embedded_file *file, const char *directory) {
    return strncmp(file->path, directory, strlen(directory)) == 0;
}

// The migration that follows `version`, or nullptr.
static const struct embedded_file *find_migration(int64_t version) {
    for (const struct embedded_file *file = embedded_files; file->path; file++) {
        if (is_in_directory(file, MIGRATIONS_DIRECTORY) && version-- == 0) {
            return file;
        }
    }
    return nullptr;
}

static int64_t count_migrations(void) {
    int64_t count = 0;
    while (find_migration(count)) {
        count++;
    }
    return count;
}

static enum database_status read_schema_state(struct database *database,
                                              struct schema_state *state) {
    struct result *tables = nullptr;
    struct result *row = nullptr;
    struct values digest = {};
    values_add_text(&digest, embedded_sql_digest);
    enum database_status status = database_query(database, query_has_schema, nullptr, &tables);
    if (tables && value_get_boolean(result_get(tables, 0, "has_function_sets"))) {
        status = database_query(database, query_read_schema_state, &digest, &row);
    } else if (tables && value_get_boolean(result_get(tables, 0, "has_schema_version"))) {
        status = database_query(database, query_read_schema_version, nullptr, &row);
    }
    *state = (struct schema_state){};
    if (row && result_count_rows(row)) {
        state->version = value_get_integer(result_get(row, 0, "version"));
        state->has_own_functions = value_get_boolean(result_get(row, 0, "is_installed"));
    }
    values_free(&digest);
    result_free(row);
    result_free(tables);
    return status;
}

static enum database_status reject_newer_schema(struct database *database, int64_t version) {
    struct error error;
    set_error(&error,
              "the database has schema version %" PRId64 ", newer than this program's %" PRId64
              ": upgrade chronicles to the release that last ran `chronicles migrate`",
              version, count_migrations());
    return database_set_error(database, error.message);
}

enum database_status schema_check(struct database *database) {
    struct schema_state state;
    enum database_status status = read_schema_state(database, &state);
    if (status != DATABASE_OK || state.has_own_functions) {
        return status;
    }
    if (state.version > count_migrations()) {
        return reject_newer_schema(database, state.version);
    }
    return database_set_error(
        database, state.version
                      ? "the database's schema is from another release: run `chronicles migrate`"
                      : "the database has no schema yet: run `chronicles migrate`");
}

enum database_status schema_check_once(struct database *database) {
    static atomic_bool has_passed;
    if (atomic_load(&has_passed)) {
        return DATABASE_OK;
    }
    enum database_status status = schema_check(database);
    if (status == DATABASE_OK) {
        atomic_store(&has_passed, true);
    }
    return status;
}

static enum database_status run_file(struct database *database, const struct embedded_file *file) {
    enum database_status status = database_run_script(database, file->data);
    if (status == DATABASE_QUERY_ERROR) {
        struct error error;
        set_error(&error, "%s: %s", file->path, database_get_error(database));
        database_set_error(database, error.message);
    }
    return status;
}

static enum database_status install_functions(struct database *database) {
    enum database_status status = DATABASE_OK;
    for (const struct embedded_file *file = embedded_files; file->path && status == DATABASE_OK;
         file++) {
        status = is_in_directory(file, FUNCTIONS_DIRECTORY) ? run_file(database, file) : status;
    }
    return status;
}

static enum database_status grant_privileges(struct database *database, bool *has_roles) {
    struct buffer migrations = {};
    for (int64_t version = 0; find_migration(version); version++) {
        buffer_append_text(&migrations, find_migration(version)->data);
    }
    enum database_status status = database_call_for_boolean(
        database, "maintenance.grant_privileges",
        ARGUMENTS(TEXT_ARGUMENT("migrations", buffer_text(&migrations))), has_roles);
    buffer_free(&migrations);
    return status;
}

static enum database_status finish_migration(struct database *database, struct migration *migration,
                                             bool has_own_functions) {
    enum database_status status = has_own_functions ? DATABASE_OK : install_functions(database);
    if (status == DATABASE_OK) {
        status = database_call_for_boolean(database, "maintenance.activate_function_set", nullptr,
                                           &migration->activated_functions);
    }
    return status == DATABASE_OK ? grant_privileges(database, &migration->report->has_roles)
                                 : status;
}

static enum database_status apply_migration(struct database *database,
                                            const struct embedded_file *file) {
    enum database_status status = database_run_script(database, query_begin_migration);
    if (status == DATABASE_OK) {
        status = normalized_codes_prepare(database, file->path);
    }
    if (status == DATABASE_OK) {
        status = run_file(database, file);
    }
    return status == DATABASE_OK ? database_run_script(database, query_increment_schema_version)
                                 : status;
}

// Rereads the version each time, because another `migrate` may run the steps in between.
static enum database_status run_next_step(struct database *database, void *context) {
    struct migration *migration = context;
    struct schema_state state = {};
    enum database_status status = database_run_script(database, query_lock_schema);
    if (status == DATABASE_OK) {
        status = read_schema_state(database, &state);
    }
    if (status != DATABASE_OK) {
        return status;
    }
    if (state.version > count_migrations()) {
        return reject_newer_schema(database, state.version);
    }
    migration->found_version = state.version;
    migration->file = find_migration(state.version);
    return migration->file ? apply_migration(database, migration->file)
                           : finish_migration(database, migration, state.has_own_functions);
}

enum database_status schema_migrate(struct database *database, migration_wait_callback *on_wait,
                                    struct migration_report *report) {
    *report = (struct migration_report){.version = count_migrations()};
    struct migration migration = {.report = report};
    enum database_status status = database_run_script(database, query_check_server);
    for (bool is_finished = status != DATABASE_OK; !is_finished;) {
        int64_t started_at = get_monotonic_ms();
        status = database_try_transaction(database, run_next_step, &migration);
        if (status == DATABASE_CONFLICT) {
            if (on_wait) {
                on_wait(migration.file ? migration.file->path : FUNCTIONS_DIRECTORY);
                on_wait = nullptr;
            }
            // A slow attempt blocks the writers, so the delay grows by its duration.
            poll(nullptr, 0, MIN_RETRY_DELAY_MS + (int)(get_monotonic_ms() - started_at));
            continue;
        }
        report->created_schema |= migration.found_version == 0;
        report->changed_schema |= migration.file || migration.activated_functions;
        is_finished = status != DATABASE_OK || !migration.file;
    }
    return status;
}
