#include <inttypes.h>

#include "base/text.h"
#include "base/timestamp.h"
#include "cli/command.h"
#include "handlers/export.h"

enum {
    OPTION_WORLD,
    OPTION_MONTH,
    OPTION_SKIP_MISSING,
};

static enum exit_status write_export(const struct invocation *invocation,
                                     const struct export_request *request) {
    struct database *database = command_open_database(invocation);
    if (!database) {
        return EXIT_FAILED;
    }
    struct export_report report;
    struct error error;
    bool is_complete = export_fights(database, invocation->settings, request, &report, &error);
    database_free(database);
    if (!is_complete) {
        return command_fail(EXIT_FAILED, "%s. The export is incomplete.", error.message);
    }
    fprintf(stderr, "Exported %" PRId64 " fights, %" PRId64 " of them with details.\n",
            report.fights, report.with_details);
    if (report.lost_details || report.skipped_details) {
        fprintf(stderr, "Details left out: %" PRId64 " lost, %" PRId64 " missing.\n",
                report.lost_details, report.skipped_details);
    }
    return EXIT_OK;
}

static enum exit_status run_export(const struct invocation *invocation) {
    const char *world = invocation->options[OPTION_WORLD];
    const char *month = invocation->options[OPTION_MONTH];
    struct export_request request = {
        .has_month = month != nullptr,
        .skip_missing = invocation->options[OPTION_SKIP_MISSING] != nullptr,
        .output = stdout,
    };
    if (month && !timestamp_parse_month(month, &request.month)) {
        return command_fail(EXIT_USAGE, "--month must be YYYY-MM, such as 2026-10");
    }
    struct buffer code = {};
    if (world && text_count_characters(world, strlen(world)) > 0) {
        text_append_code(&code, world, strlen(world));
    }
    request.world = world ? buffer_text(&code) : nullptr;
    enum exit_status status =
        world && !text_is_world(request.world)
            ? command_fail(EXIT_USAGE, "--world must be 1 to 32 of a-z, 0-9, _ and -")
            : write_export(invocation, &request);
    buffer_free(&code);
    return status;
}

const struct command export_commands[] = {
    {
        .name = "export",
        .summary = "Writes the public data as packets, with ids and details.",
        .help = "Prints one fight per line to standard output. An export is not a backup: it has "
                "no merge keys, hidden heroes or seasons.",
        .options =
            {
                [OPTION_WORLD] = {"--world", "WORLD", "Only this world."},
                [OPTION_MONTH] = {"--month", "YYYY-MM",
                                  "Only fights that started in this UTC month."},
                [OPTION_SKIP_MISSING] = {"--skip-missing", nullptr,
                                         "Omit details that are missing from the store."},
            },
        .settings = "DATABASE_URL S3_",
        .run = run_export,
    },
    {},
};
