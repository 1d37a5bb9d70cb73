// Files embedded by the build: SQL, the OpenAPI document and the viewer. Read-only. "queries.h"
// declares sql/queries/NAME.sql as query_NAME.
#pragma once

#include <stddef.h>

struct embedded_file {
    const char *path; // relative to the repository root or to build/
    const char *data; // NUL-terminated
    size_t length;
};

// Ends with an entry whose path is nullptr. The SQL files are in load order.
extern const struct embedded_file embedded_files[];

// Identifies this build's SQL; the suffix of its function schema names.
extern const char embedded_sql_digest[];

// Returns nullptr if no file has that path.
const struct embedded_file *embedded_find(const char *path);
