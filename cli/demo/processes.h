// Starts, monitors and stops the demo's child processes. Each has its own session, so that terminal
// signals reach only the demo, which stops the children in order. For a single-threaded process.
#pragma once

#include <limits.h>
#include <signal.h>
#include <sys/types.h>

#include "cli/command.h"

enum {
    MAX_CHILD_COUNT = 16
};

struct account {
    uid_t user;
    gid_t group;
};

struct child {
    const char *name;
    // The child runs either `invocation`, or the external program `argv` as `account`.
    const struct invocation *invocation;
    const char *const *argv;
    struct account account;
    const char *output_file; // for stdout, relative to `directory`; nullptr for NAME.log
    bool uses_terminal;      // for stderr, which otherwise goes to NAME.log
    bool is_service;         // any exit is a failure
    int stop_signal;         // SIGTERM if 0
    pid_t pid;               // 0 once it has exited
};

struct children {
    const char *directory; // borrowed; set it before starting a child
    struct child started[MAX_CHILD_COUNT];
    size_t count;
    sigset_t signals;
    bool is_interrupted;
};

// Blocks the termination signals. If one arrives, children_run and children_poll return false.
void children_init(struct children *children);

// These three print an error before they return false, unless `is_interrupted` is set.
bool children_start(struct children *children, struct child child);
// Starts `child` and waits for it to exit with status 0.
bool children_run(struct children *children, struct child child);
// Waits for a signal or a child's exit. A negative `timeout_ms` means no timeout.
bool children_poll(struct children *children, int timeout_ms);

// Appends the contents of NAME.log to `log`.
void children_read_log(const struct children *children, const char *name, struct buffer *log);

// Stops the children in reverse order of start, and waits for their descendants too.
void children_stop(struct children *children);
