// The text of --help, generated from the tables of commands and settings.
#pragma once

#include <stdio.h>

#include "cli/command.h"

// Appends "season open WORLD [--name NAME] [--at TIME]".
void help_append_usage(struct buffer *output, const struct command *command);

// Whether the command's help lists the setting.
bool help_lists_setting(const struct command *command, const struct setting *setting);

// Lists the commands whose names start with `prefix`.
void help_print_commands(FILE *stream, const char *prefix);
void help_print_command(const struct command *command);
