#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/timestamp.h"
#include "cli/command.h"
#include "storage/postgres/call.h"
#include "worker/partitions.h"

enum {
    OPTION_YES,
    OPTION_KEEP_DETAILS
};

static enum exit_status drop_month(const struct invocation *invocation) {
    const char *name = invocation->arguments[0];
    bool is_confirmed = invocation->options[OPTION_YES];
    bool keep_details = invocation->options[OPTION_KEEP_DETAILS];
    int64_t month = 0;
    if (!timestamp_parse_month(name, &month)) {
        return command_fail(EXIT_USAGE, "the month must be YYYY-MM, such as 2026-10");
    }
    struct database *database = command_open_database(invocation);
    if (!database) {
        return EXIT_FAILED;
    }
    struct result *counts = nullptr;
    enum database_status status = database_call(
        database, "maintenance.describe_month",
        ARGUMENTS(TIME_ARGUMENT("month", month), TIME_ARGUMENT("now", get_realtime_ms())), &counts);
    if (status == DATABASE_OK && is_confirmed) {
        status = partitions_drop_month(database, month, keep_details);
        if (status == DATABASE_UNAVAILABLE) {
            command_fail(EXIT_FAILED,
                         "%s is either dropped completely or unchanged. Run the command again",
                         name);
        } else if (status != DATABASE_OK) {
            command_fail(EXIT_FAILED,
                         "%s was not dropped, and is unchanged. Run the command again later", name);
        }
    }
    if (status == DATABASE_OK) {
        printf("%s %s: %" PRId64 " fights, %s the details of %" PRId64 ". Their ratings stay.\n",
               is_confirmed ? "Dropped" : "This would drop", name,
               value_get_integer(result_get(counts, 0, "fight_count")),
               keep_details ? "but not" : "and",
               value_get_integer(result_get(counts, 0, "details_count")));
        if (!is_confirmed) {
            puts("Nothing was removed. Add --yes to do it, which cannot be undone.");
        } else if (!keep_details) {
            puts("`work` removes the details from the store.");
        }
    }
    result_free(counts);
    return command_close_database(database, status);
}

const struct command month_commands[] = {
    {
        .name = "month drop",
        .arguments = "YYYY-MM",
        .summary = "Removes a past month's fights and details, and keeps their ratings.",
        .help = "Requests for its fights then get 410, and packets that start in it are rejected. "
                "The drop is one transaction: after a failure, for example while pg_dump runs, "
                "the month is unchanged.",
        .options = {{"--yes", nullptr, "Drop the month. Without this, only print what it holds."},
                    {"--keep-details", nullptr, "Leave the details in the store."}},
        .settings = "DATABASE_URL",
        .run = drop_month,
    },
    {},
};
