// The database's schema: numbered migrations, which run once each, and the functions of
// sql/functions/, which each release installs beside those of the previous one.
#pragma once

#include "storage/postgres/database.h"

struct migration_report {
    bool created_schema;
    bool changed_schema;
    bool has_roles;
    int64_t version;
};

// Called once if a migration has to wait for another session's table lock.
typedef void migration_wait_callback(const char *migration_path);

// Runs each missing migration in a transaction of its own, then installs the functions.
enum database_status schema_migrate(struct database *database, migration_wait_callback *on_wait,
                                    struct migration_report *report);

// DATABASE_QUERY_ERROR unless this release's functions are installed; database_get_error then has a
// hint.
enum database_status schema_check(struct database *database);

// The same, but without a query once it has passed anywhere in this process. A daemon that started
// while PostgreSQL was down calls it before its first statement.
enum database_status schema_check_once(struct database *database);
