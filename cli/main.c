// Finds the command, reads its arguments and the settings, and runs it.
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/help.h"
#include "cli/unit_settings.h"
#include "storage/s3/store_endpoint.h"

static bool has_help_flag(char **argv) {
    for (; *argv && strcmp(*argv, "--") != 0; argv++) {
        if (strcmp(*argv, "--help") == 0 || strcmp(*argv, "-h") == 0) {
            return true;
        }
    }
    return false;
}

// Advances `*argv` past the command's name.
static const struct command *find_command(char ***argv) {
    const char *first = (*argv)[0];
    const char *second = (*argv)[1];
    const struct command *command;
    for (size_t i = 0; (command = command_get_at(i)); i++) {
        size_t length = strcspn(command->name, " ");
        const char *rest = command->name + length;
        if (strlen(first) == length && strncmp(command->name, first, length) == 0 &&
            (!*rest || (second && strcmp(rest + 1, second) == 0))) {
            *argv += *rest ? 2 : 1;
            return command;
        }
    }
    return nullptr;
}

static enum exit_status print_commands_or_suggestion(const char *word, bool is_help_requested) {
    char nearest[32] = "";
    size_t min_distance = SIZE_MAX;
    const struct command *command;
    for (size_t i = 0; (command = command_get_at(i)); i++) {
        char group[sizeof nearest];
        snprintf(group, sizeof group, "%.*s", (int)strcspn(command->name, " "), command->name);
        size_t distance = compute_edit_distance(word, group);
        if (distance < min_distance) {
            min_distance = distance;
            memcpy(nearest, group, sizeof group);
        }
    }
    if (min_distance > 0 && *word && *word != '-') {
        return command_fail(EXIT_USAGE, "there is no command \"%s\"; the nearest is \"%s\"", word,
                            nearest);
    }
    help_print_commands(is_help_requested ? stdout : stderr, min_distance == 0 ? word : "");
    return is_help_requested ? EXIT_OK : EXIT_USAGE;
}

// Parses --flag, --flag VALUE or --flag=VALUE, and leaves `*argv` at the last element consumed.
static bool parse_flag(struct invocation *invocation, struct settings *settings, char ***argv,
                       struct error *error) {
    char flag[128];
    const char *equals = strchr(**argv, '=');
    snprintf(flag, sizeof flag, "%.*s", (int)strcspn(**argv, "="), **argv);

    const struct command_option *options = invocation->command->options;
    size_t option_index = 0;
    while (option_index < COMMAND_OPTION_LIMIT &&
           !(options[option_index].flag && !strcmp(options[option_index].flag, flag))) {
        option_index++;
    }
    if (option_index < COMMAND_OPTION_LIMIT && !options[option_index].value) {
        invocation->options[option_index] = "";
        return !equals || set_error(error, "%s takes no value", flag);
    }
    const char *value = equals ? equals + 1 : (*argv)[1] ? *++*argv : nullptr;
    if (option_index < COMMAND_OPTION_LIMIT) {
        invocation->options[option_index] = value;
        return value || set_error(error, "%s needs a value", flag);
    }
    return settings_read_flag(settings, flag, value, error);
}

static bool check_argument_count(const struct invocation *invocation, struct error *error) {
    const char *expected = invocation->command->arguments;
    size_t count = expected != nullptr;
    for (const char *character = expected; character && *character; character++) {
        count += *character == ' ';
    }
    if (invocation->argument_count < count) {
        return set_error(error, "%s needs %s", invocation->command->name, expected);
    }
    return invocation->argument_count == count || (expected && strstr(expected, "...")) ||
           set_error(error, "%s has too many arguments", invocation->command->name);
}

static bool parse_arguments(struct invocation *invocation, struct settings *settings, char **argv,
                            struct error *error) {
    for (bool is_after_separator = false; *argv; argv++) {
        if (is_after_separator || strncmp(*argv, "--", 2) != 0) {
            invocation->arguments[invocation->argument_count++] = *argv;
        } else if (strcmp(*argv, "--") == 0) {
            is_after_separator = true;
        } else if (!parse_flag(invocation, settings, &argv, error)) {
            return false;
        }
    }
    return check_argument_count(invocation, error);
}

static bool uses_store(const struct command *command) {
    return command->settings && strstr(command->settings, "S3_");
}

static enum exit_status run_command(const struct command *command, char **argv, size_t argc) {
    struct settings settings;
    struct invocation invocation = {
        .command = command,
        .settings = &settings,
        .arguments = memory_allocate(argc, sizeof *invocation.arguments),
    };
    struct error error;
    enum exit_status status;
    if (!settings_read_environment(&settings, environ, &error)) {
        status = command_fail(EXIT_USAGE, "%s", error.message);
    } else if (!parse_arguments(&invocation, &settings, argv, &error) ||
               !unit_settings_load(&settings, command, &error) ||
               !settings_finish(&settings, &error) ||
               (uses_store(command) && !store_endpoint_validate(&settings, &error)) ||
               (settings.clock_file && !clock_follow_file(settings.clock_file, &error))) {
        struct buffer usage = {};
        help_append_usage(&usage, command);
        status = command_fail(EXIT_USAGE, "%s\nUsage: chronicles %s", error.message,
                              buffer_text(&usage));
        buffer_free(&usage);
    } else {
        log_set_level(settings.log_level);
        status = command->run(&invocation);
    }
    free(invocation.arguments);
    settings_free(&settings);
    return status;
}

static enum exit_status dispatch_command(char **argv, size_t argc) {
    if (argc == 0) {
        return print_commands_or_suggestion("", false);
    }
    if (strcmp(*argv, "--version") == 0) {
        puts("chronicles " CHRONICLES_VERSION);
        return EXIT_OK;
    }
    bool help = has_help_flag(argv);
    if (strcmp(*argv, "help") == 0) {
        if (!*++argv) {
            return print_commands_or_suggestion("", true);
        }
        help = true;
    }
    const struct command *command = find_command(&argv);
    if (!command) {
        return print_commands_or_suggestion(*argv, help);
    }
    if (help) {
        help_print_command(command);
        return EXIT_OK;
    }
    return run_command(command, argv, argc);
}

int main(int argc, char **argv) {
    enum exit_status status = dispatch_command(argv + 1, argc > 1 ? (size_t)argc - 1 : 0);
    if (status == EXIT_OK && (fflush(stdout) != 0 || ferror(stdout))) {
        status = command_fail(EXIT_FAILED, "cannot write the output: %s", strerror(errno));
    }
    return (int)status;
}
