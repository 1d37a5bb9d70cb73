// Generates the man page, the shell completion and the settings reference from the tables of
// commands and settings.
#include <inttypes.h>

#include "cli/help.h"

// Prints `text`, escaped for roff.
static void print_roff(const char *text) {
    fputs("\\&", stdout);
    for (; *text; text++) {
        switch (*text) {
        case '-':
            fputs("\\-", stdout);
            break;
        case '\\':
            fputs("\\e", stdout);
            break;
        case '\n':
            fputs("\n.br\n\\&", stdout);
            break;
        default:
            putchar(*text);
        }
    }
    putchar('\n');
}

// Prints the heading of an item in a list, and empties `heading`.
static void print_roff_item(struct buffer *heading) {
    fputs(".TP\n\\fB", stdout);
    for (const char *character = buffer_text(heading); *character; character++) {
        printf(*character == '-' ? "\\%c" : "%c", *character);
    }
    puts("\\fR");
    heading->length = 0;
}

static void print_roff_command(const struct command *command) {
    struct buffer heading = {};
    help_append_usage(&heading, command);
    print_roff_item(&heading);
    print_roff(command->summary);
    if (command->help) {
        print_roff(command->help);
    }
    puts(".RS");
    for (size_t i = 0; i < COMMAND_OPTION_LIMIT && command->options[i].flag; i++) {
        buffer_append_text(&heading, command->options[i].flag);
        print_roff_item(&heading);
        print_roff(command->options[i].help);
    }
    puts(".RE");
    buffer_free(&heading);
}

static void print_roff_setting(const struct setting *setting) {
    struct buffer text = {};
    setting_append_flag(&text, setting->name);
    buffer_format(&text, ", CHRONICLES_%s%s", setting->name,
                  setting->kind == SETTING_SECRET ? "[_FILE]" : "");
    print_roff_item(&text);
    buffer_append_text(&text, setting->help);
    if (*setting->default_value) {
        buffer_format(&text, " Default: %s.", setting->default_value);
    }
    print_roff(buffer_text(&text));
    buffer_free(&text);
}

static enum exit_status print_man_page(const struct invocation *) {
    puts(".TH CHRONICLES 1 \"\" \"Chronicles " CHRONICLES_VERSION "\"\n.nh\n.ad l\n"
         ".SH NAME\nchronicles \\- an open archive of every fight in an online game\n"
         ".SH SYNOPSIS\n\\fBchronicles\\fR \\fICOMMAND\\fR [\\fIARGUMENT\\fR...] "
         "[\\fB\\-\\-\\fISETTING VALUE\\fR...]\n.br\n\\fBchronicles \\-\\-version\\fR\n"
         ".SH DESCRIPTION\nChronicles records a game's fights in PostgreSQL, rates them, and "
         "publishes fights and ratings through a read-only HTTP API.\n"
         "Start with \\fBchronicles demo\\fR. Every command takes \\fB\\-\\-help\\fR.\n"
         ".SH COMMANDS");
    const struct command *command;
    for (size_t i = 0; (command = command_get_at(i)); i++) {
        print_roff_command(command);
    }
    puts(".SH SETTINGS\nEach is an environment variable, and a flag that overrides it.\n"
         "With _FILE, or \\-file, a secret is read from the given file.");
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        print_roff_setting(setting);
    }
    puts(".SH EXIT STATUS\n0 success, 1 failure, 2 invalid usage or settings.\n"
         ".SH SEE ALSO\nThe manual in share/doc/chronicles, under the prefix of the installation.");
    return EXIT_OK;
}

static void print_completion_flags(const struct command *command) {
    struct buffer flags = {};
    for (size_t i = 0; i < COMMAND_OPTION_LIMIT && command->options[i].flag; i++) {
        buffer_format(&flags, "%s ", command->options[i].flag);
    }
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        int variant_count =
            help_lists_setting(command, setting) * (1 + (setting->kind == SETTING_SECRET));
        for (int variant = 0; variant < variant_count; variant++) {
            setting_append_flag(&flags, setting->name);
            buffer_append_text(&flags, variant ? "-file " : " ");
        }
    }
    printf("        ['%s']='%s--help'\n", command->name, buffer_text(&flags));
    buffer_free(&flags);
}

static enum exit_status print_completion(const struct invocation *) {
    puts("# Completion of chronicles, for bash.\n_chronicles() {\n    local -A flags=(");
    const struct command *command;
    for (size_t i = 0; (command = command_get_at(i)); i++) {
        print_completion_flags(command);
    }
    puts("    )\n"
         "    local word=${COMP_WORDS[COMP_CWORD]} name choices=''\n"
         "    for name in \"${!flags[@]}\"; do\n"
         "        if ((COMP_CWORD == 1)); then\n"
         "            choices+=\" ${name% *} --help --version\"\n"
         "        elif [[ \"${COMP_WORDS[*]:1:COMP_CWORD-1} \" == \"$name \"* ]]; then\n"
         "            [[ $word == -* ]] && choices=${flags[$name]}\n"
         "        elif ((COMP_CWORD == 2)) && [[ $name == \"${COMP_WORDS[1]} \"* ]]; then\n"
         "            choices+=\" ${name#* }\"\n"
         "        fi\n"
         "    done\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\" | sort -u)\n"
         "}\n"
         "complete -o default -F _chronicles chronicles");
    return EXIT_OK;
}

static void print_settings_row(const struct setting *setting) {
    const char *backtick = *setting->default_value ? "`" : "";
    printf("| `%s`%s | %s%s%s | %s", setting->name,
           setting->kind == SETTING_SECRET ? " (secret)" : "", backtick, setting->default_value,
           backtick, setting->help);
    if (setting->kind == SETTING_NUMBER && setting->maximum < INT32_MAX) {
        printf(" From %" PRId64 " to %" PRId64 ".", setting->minimum, setting->maximum);
    }
    if (setting->kind == SETTING_SECRET && setting->minimum > 0) {
        printf(" At least %" PRId64 " characters.", setting->minimum);
    }
    puts(" |");
}

static const char UNIT_SETTINGS_SECTION[] =
    "\n"
    "## Under systemd\n"
    "\n"
    "The units read `/etc/chronicles/common.env`, then `serve.env`, `intake.env` or `work.env`.\n"
    "\n"
    "A secret's file that only root can read goes in `/etc/credstore/`, and reaches the unit as a\n"
    "systemd credential:\n"
    "`CHRONICLES_DATABASE_URL_FILE=/etc/credstore/chronicles-work-database-url`.\n"
    "The units load `chronicles-DAEMON-SECRET`, where `SECRET` is `database-url`; for intake also\n"
    "`intake-token`; for serve and work also `s3-access-key-id` and `s3-secret-access-key`. For a\n"
    "file elsewhere, add `LoadCredential=BASE_NAME:PATH` in a drop-in.\n"
    "\n"
    "## Commands run by hand\n"
    "\n"
    "A setting that no flag or variable sets comes from the units' files, except\n"
    "`METRICS_LISTEN`:\n"
    "\n"
    "| Command | Files in `/etc/chronicles`; the last one wins |\n"
    "|---|---|\n"
    "| `serve`, `export` | `common.env`, `serve.env` |\n"
    "| `intake`, `import`, `dead-letters retry` | `common.env`, `intake.env` |\n"
    "| `migrate` | only `migrate.env`, for the owner's `DATABASE_URL` |\n"
    "| others that use the database | `common.env`, `work.env` |\n"
    "\n"
    "A command with its own `DATABASE_URL` may be for another archive, so it takes only\n"
    "`DETAILS_EXTRA` from them.\n"
    "\n"
    "To let `sudo -u chronicles chronicles …` read the files, give them the group `chronicles`\n"
    "and mode 640. An unreadable file is skipped, with a warning if the command uses the store.\n"
    "`DETAILS_EXTRA` then comes from `/var/lib/chronicles/intake/public.env`, which the intake\n"
    "unit writes at each start. Without that file, a command that reads packets exits with\n"
    "status 2 unless it is given `--details-extra`.";

static enum exit_status print_settings(const struct invocation *) {
    puts("<!-- Generated from config/settings.def by `make docs`. -->\n"
         "# Settings\n\n"
         "Each setting is an environment variable, `CHRONICLES_CACHE_TTL=30`, and a flag that "
         "overrides it,\n`--cache-ttl 30`. An empty value means the default. An unknown name or a "
         "bad value stops the\ncommand with status 2 and an error that gives the valid form. "
         "`chronicles COMMAND --help` lists the\nsettings that a command reads.\n\n"
         "A secret can also come from a file: `CHRONICLES_INTAKE_TOKEN_FILE=PATH` or\n"
         "`--intake-token-file PATH`. Never give the secret itself as a flag, which every local "
         "user can see.\n\n"
         "| Name | Default | Meaning |\n|---|---|---|");
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        print_settings_row(setting);
    }
    puts(UNIT_SETTINGS_SECTION);
    return EXIT_OK;
}

const struct command manual_commands[] = {
    {.name = "manual page", .summary = "Prints the man page.", .run = print_man_page},
    {.name = "manual completion",
     .summary = "Prints completion for bash.",
     .run = print_completion},
    {.name = "manual settings", .summary = "Prints the settings reference.", .run = print_settings},
    {},
};
