#include "cli/command.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"
#include "storage/postgres/schema.h"

const struct command *command_get_at(size_t index) {
#define LIST_COMMANDS(group) group##_commands,
    static const struct command *const groups[] = {COMMAND_GROUPS(LIST_COMMANDS)};
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        for (const struct command *command = groups[i]; command->name; command++) {
            if (index-- == 0) {
                return command;
            }
        }
    }
    return nullptr;
}

enum exit_status command_fail(enum exit_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("chronicles: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return status;
}

struct database *command_open_database(const struct invocation *invocation) {
    // PgBouncer queues queries while its server is down, so the first query has a timeout.
    enum {
        SCHEMA_CHECK_TIMEOUT_MS = 10000
    };
    struct database *database =
        database_create(invocation->settings->database_url, SCHEMA_CHECK_TIMEOUT_MS);
    enum database_status status = schema_check(database);
    if (status != DATABASE_OK) {
        command_close_database(database, status);
        return nullptr;
    }
    database_set_timeout(database, DATABASE_NO_TIMEOUT);
    return database;
}

enum exit_status command_close_database(struct database *database, enum database_status status) {
    enum exit_status exit_status =
        status == DATABASE_OK ? EXIT_OK
                              : command_fail(EXIT_FAILED, "%s", database_get_error(database));
    database_free(database);
    return exit_status;
}
