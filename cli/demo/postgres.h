// The demo's temporary directory and its PostgreSQL server. The server uses trust authentication on
// a Unix socket, so the directory's permissions control access. For a single-threaded process.
#pragma once

#include "cli/demo/processes.h"

#define DEMO_OWNER "chronicles_owner"

struct demo_postgres {
    char directory[96]; // empty until it exists
    struct account account;
};

struct demo_url {
    char text[256];
};

// Creates the directory, sets children->directory, and returns once the server accepts queries.
// Reports failures as children_run does.
bool demo_postgres_start(struct demo_postgres *postgres, struct children *children);

// The URL is safe inside single quotes in a shell.
struct demo_url demo_postgres_get_url(const struct demo_postgres *postgres, const char *role);

// Removes the directory and any shared memory; call it after children_stop. On failure, prints an
// error and returns false.
bool demo_postgres_remove(const struct demo_postgres *postgres);
