#include "cli/help.h"

enum {
    LINE_WIDTH = 96
};

static void append_option(struct buffer *output, const struct command_option *option) {
    buffer_format(output, "%s%s%s", option->flag, option->value ? " " : "",
                  option->value ? option->value : "");
}

void help_append_usage(struct buffer *output, const struct command *command) {
    buffer_append_text(output, command->name);
    if (command->arguments) {
        buffer_format(output, " %s", command->arguments);
    }
    for (size_t i = 0; i < COMMAND_OPTION_LIMIT && command->options[i].flag; i++) {
        buffer_append_text(output, " [");
        append_option(output, &command->options[i]);
        buffer_append_byte(output, ']');
    }
}

bool help_lists_setting(const struct command *command, const struct setting *setting) {
    for (const char *word = command->settings; word && *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        if (strncmp(setting->name, word, length) == 0) {
            return true;
        }
        word += length;
    }
    return false;
}

static void print_wrapped(const char *text, int indent) {
    size_t width = (size_t)(LINE_WIDTH - indent);
    while (*text) {
        size_t length = strcspn(text, "\n");
        const char *space = length > width ? memrchr(text, ' ', width) : nullptr;
        length = space ? (size_t)(space - text) : length;
        printf("%*s%.*s\n", indent, "", (int)length, text);
        text += length + (text[length] != '\0');
    }
}

void help_print_commands(FILE *stream, const char *prefix) {
    fputs("Chronicles: an open archive of every fight in an online game.\n\n"
          "Usage: chronicles COMMAND [ARGUMENT...] [--SETTING VALUE...]\n\nCommands:\n",
          stream);
    const struct command *command;
    for (size_t i = 0; (command = command_get_at(i)); i++) {
        if (strncmp(command->name, prefix, strlen(prefix)) == 0) {
            fprintf(stream, "  %-20s%s\n", command->name, command->summary);
        }
    }
    fputs("\n`chronicles COMMAND --help` describes a command.\n"
          "`chronicles --version` prints the version.\n"
          "Exit status: 0 success, 1 failure, 2 invalid usage or settings.\n",
          stream);
}

void help_print_command(const struct command *command) {
    struct buffer line = {};
    help_append_usage(&line, command);
    printf("Usage: chronicles %s\n\n", buffer_text(&line));
    print_wrapped(command->summary, 0);
    if (command->help) {
        putchar('\n');
        print_wrapped(command->help, 0);
    }
    for (size_t i = 0; i < COMMAND_OPTION_LIMIT && command->options[i].flag; i++) {
        line.length = 0;
        append_option(&line, &command->options[i]);
        printf("%s  %s\n", i == 0 ? "\nOptions:\n" : "", buffer_text(&line));
        print_wrapped(command->options[i].help, 6);
    }
    if (command->settings) {
        puts("\nSettings, as flags or as environment variables:");
    }
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        if (help_lists_setting(command, setting)) {
            line.length = 0;
            setting_append_flag(&line, setting->name);
            buffer_format(&line, ", CHRONICLES_%s%s", setting->name,
                          setting->kind == SETTING_SECRET ? "[_FILE]" : "");
            if (*setting->default_value) {
                buffer_format(&line, " (default %s)", setting->default_value);
            }
            printf("  %s\n", buffer_text(&line));
            print_wrapped(setting->help, 6);
        }
    }
    buffer_free(&line);
}
