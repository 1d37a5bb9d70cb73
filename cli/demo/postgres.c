#include "cli/demo/postgres.h"

#include <errno.h>
#include <ftw.h>
#include <glob.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "queries.h"

enum {
    NOBODY_ID = 65534,
    MAX_TMPDIR_LENGTH = 56, // so that the socket's path fits in its 107 bytes
    POLL_INTERVAL_MS = 20,
    QUERY_TIMEOUT_MS = 2000,
    SHARED_MEMORY_LINE = 7, // of postmaster.pid
};

// PostgreSQL refuses to run as root, so it then runs as the user nobody. Other programs do too, so
// it also gets an unassigned group id, and only that group may enter the demo's directory.
static struct account choose_account(void) {
    if (geteuid() != 0) {
        return (struct account){geteuid(), getegid()};
    }
    gid_t group = NOBODY_ID - 1;
    while (getgrgid(group)) {
        group--;
    }
    return (struct account){NOBODY_ID, group};
}

static const char *choose_parent_directory(void) {
    static const char safe_characters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-";
    const char *tmpdir = getenv("TMPDIR");
    // Root's TMPDIR may be inaccessible to the user nobody.
    bool is_usable = tmpdir && *tmpdir == '/' && strlen(tmpdir) <= MAX_TMPDIR_LENGTH &&
                     strspn(tmpdir, safe_characters) == strlen(tmpdir) && geteuid() != 0;
    return is_usable ? tmpdir : "/tmp";
}

static bool create_directories(struct demo_postgres *postgres, char data_directory[PATH_MAX]) {
    char directory[sizeof postgres->directory];
    snprintf(directory, sizeof directory, "%s/chronicles-demo-XXXXXX", choose_parent_directory());
    if (!mkdtemp(directory)) {
        return false;
    }
    memcpy(postgres->directory, directory, sizeof directory);
    snprintf(data_directory, PATH_MAX, "%s/postgres", directory);
    struct account account = postgres->account;
    return mkdir(data_directory, 0700) == 0 &&
           (geteuid() != 0 ||
            (chown(data_directory, account.user, account.group) == 0 &&
             chown(directory, 0, account.group) == 0 && chmod(directory, 0710) == 0));
}

// Debian installs the server's programs outside PATH, in a directory for each version.
static void find_program(const char *name, char path[PATH_MAX]) {
    glob_t servers = {};
    glob("/usr/lib/postgresql/*/bin/postgres", 0, nullptr, &servers);
    const char *newest = "";
    for (size_t i = 0; i < servers.gl_pathc; i++) {
        newest = strverscmp(servers.gl_pathv[i], newest) > 0 ? servers.gl_pathv[i] : newest;
    }
    snprintf(path, PATH_MAX, "%.*s%s", *newest ? (int)(strrchr(newest, '/') + 1 - newest) : 0,
             newest, name);
    globfree(&servers);
}

struct demo_url demo_postgres_get_url(const struct demo_postgres *postgres, const char *role) {
    struct demo_url url;
    snprintf(url.text, sizeof url.text, "postgresql://%s@:5432/postgres?host=%s/postgres", role,
             postgres->directory);
    return url;
}

static bool wait_for_server(const struct demo_postgres *postgres, struct children *children) {
    struct demo_url url = demo_postgres_get_url(postgres, DEMO_OWNER);
    struct database *database = database_create(url.text, QUERY_TIMEOUT_MS);
    bool is_running = true;
    while (is_running &&
           database_query(database, query_has_schema, nullptr, nullptr) != DATABASE_OK) {
        is_running = children_poll(children, POLL_INTERVAL_MS);
    }
    database_free(database);
    return is_running;
}

bool demo_postgres_start(struct demo_postgres *postgres, struct children *children) {
    char data_directory[PATH_MAX];
    postgres->account = choose_account();
    if (!create_directories(postgres, data_directory)) {
        command_fail(EXIT_FAILED, "cannot create a directory in %s: %s", choose_parent_directory(),
                     strerror(errno));
        return false;
    }
    children->directory = postgres->directory;

    char initdb[PATH_MAX];
    char server[PATH_MAX];
    find_program("initdb", initdb);
    find_program("postgres", server);
    // The data is temporary, so fsync is off, and SIGQUIT skips the shutdown checkpoint.
    // clang-format off
    const char *const initdb_argv[] = {
        initdb, "--pgdata", data_directory, "--username", DEMO_OWNER, "--auth=trust",
        "--encoding=UTF8", "--locale=C", "--no-sync", nullptr};
    const char *const server_argv[] = {
        server, "-D", data_directory, "-k", data_directory, "-p", "5432", "--listen_addresses=",
        "--fsync=off", "--full_page_writes=off", "--wal_level=minimal", "--max_wal_senders=0",
        "--dynamic_shared_memory_type=mmap", nullptr};
    // clang-format on
    struct child initdb_child = {
        .name = "initdb", .argv = initdb_argv, .account = postgres->account};
    struct child server_child = {.name = "postgres",
                                 .argv = server_argv,
                                 .account = postgres->account,
                                 .is_service = true,
                                 .stop_signal = SIGQUIT};
    return children_run(children, initdb_child) && children_start(children, server_child) &&
           wait_for_server(postgres, children);
}

// A killed server leaves its System V segment, and the postmaster.pid that holds the segment's id.
static void remove_shared_memory(const struct demo_postgres *postgres) {
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/postgres/postmaster.pid", postgres->directory);
    FILE *file = fopen(line, "re");
    if (!file) {
        return;
    }
    for (int number = 1; fgets(line, sizeof line, file); number++) {
        const char *id = strrchr(line, ' ');
        if (number == SHARED_MEMORY_LINE && id) {
            shmctl((int)strtol(id, nullptr, 10), IPC_RMID, nullptr);
        }
    }
    fclose(file);
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *position) {
    (void)file, (void)kind, (void)position;
    return remove(path);
}

bool demo_postgres_remove(const struct demo_postgres *postgres) {
    if (!*postgres->directory) {
        return true;
    }
    remove_shared_memory(postgres);
    if (nftw(postgres->directory, remove_entry, FOPEN_MAX, FTW_DEPTH | FTW_PHYS) != 0) {
        command_fail(EXIT_FAILED, "cannot remove %s: %s", postgres->directory, strerror(errno));
        return false;
    }
    return true;
}
