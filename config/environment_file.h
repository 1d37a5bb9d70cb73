// Parses files in the syntax of systemd's EnvironmentFile=.
#pragma once

#include <stdio.h>

#include "base/buffer.h"

// Reads the next assignment from `file` into `name` and `value`. Returns false at end of file.
bool environment_file_read_variable(FILE *file, struct buffer *name, struct buffer *value);
