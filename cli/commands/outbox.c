#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "worker/outbox.h"

static enum exit_status retry_jobs(const struct invocation *invocation) {
    struct database *database = command_open_database(invocation);
    if (!database) {
        return EXIT_FAILED;
    }
    int64_t count = 0;
    enum database_status status = outbox_retry_jobs(database, &count);
    if (status == DATABASE_OK) {
        printf("Uploads and deletions that were waiting and are now due: %" PRId64 ".\n", count);
    }
    return command_close_database(database, status);
}

const struct command outbox_commands[] = {
    {
        .name = "outbox retry",
        .summary = "Makes every waiting upload and deletion due now.",
        .help = "Run it after an outage of the object store, to skip the remaining back-off. A "
                "running `work` starts the jobs within a second.",
        .settings = "DATABASE_URL",
        .run = retry_jobs,
    },
    {},
};
