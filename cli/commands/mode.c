#include <stdio.h>

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "storage/postgres/call.h"

static enum exit_status save_mode(const struct invocation *invocation, const char *code,
                                  const char *kind) {
    if (text_get_canonical_mode(code) != code) {
        return command_fail(EXIT_FAILED, "\"%s\" is already read as the mode \"%s\"", code,
                            text_get_canonical_mode(code));
    }
    struct database *database = command_open_database(invocation);
    if (!database) {
        return EXIT_FAILED;
    }
    enum database_status status =
        database_call(database, "maintenance.add_mode",
                      ARGUMENTS(TEXT_ARGUMENT("code", code), TEXT_ARGUMENT("kind", kind)), nullptr);
    if (status == DATABASE_OK) {
        printf("Fights of the %s mode \"%s\" are now recorded.\n", kind, code);
    }
    return command_close_database(database, status);
}

static enum exit_status add_mode(const struct invocation *invocation) {
    const char *kind = invocation->arguments[1];
    if (strcmp(kind, "pvp") != 0 && strcmp(kind, "boss") != 0 && strcmp(kind, "unrated") != 0) {
        return command_fail(EXIT_USAGE, "a mode's kind must be pvp, boss or unrated");
    }
    struct buffer code = {};
    enum exit_status status = arguments_read_code(&code, "CODE", invocation->arguments[0])
                                  ? save_mode(invocation, code.data, kind)
                                  : EXIT_USAGE;
    buffer_free(&code);
    return status;
}

const struct command mode_commands[] = {
    {
        .name = "mode add",
        .arguments = "CODE pvp|boss|unrated",
        .summary = "Adds a game mode.",
        .help = "Fights of a pvp mode count in the win rates, and those of a boss mode on the "
                "leaderboards. A mode's kind cannot be changed later.",
        .settings = "DATABASE_URL",
        .run = add_mode,
    },
    {},
};
