#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "storage/postgres/schema.h"
#include "worker/partitions.h"

static void print_report(const struct migration_report *report) {
    if (report->created_schema) {
        printf("Created the schema, version %" PRId64 ".\n", report->version);
    } else if (report->changed_schema) {
        printf("Upgraded the schema to version %" PRId64 ". Restart the daemons.\n",
               report->version);
    } else {
        printf("The schema is up to date, at version %" PRId64 ".\n", report->version);
    }
    puts(report->has_roles
             ? "Roles: chronicles_reader for serve and export, chronicles_writer for the rest."
             : "This user may not create roles. For least privilege, have chronicles_reader and\n"
               "chronicles_writer created with LOGIN, then run migrate again.");
}

static void print_wait_notice(const char *migration_path) {
    fprintf(stderr,
            "Waiting for a table lock that another session holds, such as pg_dump, to run %s.\n",
            migration_path);
}

static enum exit_status run_migrate(const struct invocation *invocation) {
    struct database *database =
        database_create(invocation->settings->database_url, DATABASE_NO_TIMEOUT);
    struct migration_report report;
    enum database_status status = schema_migrate(database, print_wait_notice, &report);
    if (status == DATABASE_OK) {
        print_report(&report);
        status = partitions_maintain(database);
        // If pg_dump holds the tables, `work` adds the partitions later.
        status = status == DATABASE_CONFLICT ? DATABASE_OK : status;
    }
    return command_close_database(database, status);
}

const struct command migrate_commands[] = {
    {
        .name = "migrate",
        .summary = "Creates or upgrades the schema.",
        .help = "Run it as the owner of a database that only Chronicles uses. It is safe to "
                "repeat, to interrupt and to run concurrently. It does not block readers: if "
                "another session, such as pg_dump, holds a lock on a table that must change, it "
                "waits.",
        .settings = "DATABASE_URL",
        .run = run_migrate,
    },
    {},
};
