// Gives a command that is run from a shell the settings of the systemd units.
#pragma once

#include "cli/command.h"

// Sets the settings that `command` reads, and that no flag or variable has set, from the units'
// environment files under CONFIG_ROOT. Fails on an invalid value, and if `command` reads
// DETAILS_EXTRA and intake's value cannot be determined.
bool unit_settings_load(struct settings *settings, const struct command *command,
                        struct error *error);
