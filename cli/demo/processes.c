#include "cli/demo/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

enum {
    STOP_TIMEOUT_MS = 5000,
    STOP_POLL_INTERVAL_MS = 5,
    LOG_TAIL_BYTES = 2000,
};

void children_init(struct children *children) {
    // Orphans of a killed child are reparented to this process, so that it can wait for them.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    static const int handled_signals[] = {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGHUP};
    sigemptyset(&children->signals);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        sigaddset(&children->signals, handled_signals[i]);
    }
    if (signal(SIGHUP, SIG_IGN) == SIG_IGN) {
        sigdelset(&children->signals, SIGHUP); // run under nohup
    }
    sigprocmask(SIG_BLOCK, &children->signals, nullptr);
}

static int open_log(const struct children *children, const char *name, int flags) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.log", children->directory, name);
    return open(path, flags | O_CLOEXEC, 0600);
}

void children_read_log(const struct children *children, const char *name, struct buffer *log) {
    int fd = open_log(children, name, O_RDONLY);
    for (ssize_t length; (length = read(fd, buffer_reserve(log, BUFSIZ), BUFSIZ)) > 0;) {
        log->length += (size_t)length;
    }
    close(fd);
}

static bool redirect_streams(const struct children *children, const struct child *child) {
    int log = open_log(children, child->name, O_WRONLY | O_CREAT | O_APPEND);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", children->directory,
             child->output_file ? child->output_file : "");
    int output = child->output_file ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : log;
    int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return log >= 0 && output >= 0 && null_fd >= 0 && dup2(null_fd, STDIN_FILENO) >= 0 &&
           dup2(output, STDOUT_FILENO) >= 0 &&
           (child->uses_terminal || dup2(log, STDERR_FILENO) >= 0);
}

static bool drop_privileges(struct account account) {
    return account.user == geteuid() ||
           (setgroups(0, nullptr) == 0 && setgid(account.group) == 0 && setuid(account.user) == 0);
}

static enum exit_status run_child(const struct children *children, const struct child *child,
                                  pid_t parent) {
    // PR_SET_PDEATHSIG stops the child if the demo gets SIGKILL. It comes last, as setuid clears
    // it.
    if (setsid() < 0 || !redirect_streams(children, child) ||
        (child->argv && (chdir(children->directory) != 0 || !drop_privileges(child->account))) ||
        prctl(PR_SET_PDEATHSIG, child->stop_signal) != 0 || getppid() != parent) {
        return command_fail(EXIT_FAILED, "cannot start %s: %s", child->name, strerror(errno));
    }
    signal(child->stop_signal, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &children->signals, nullptr);
    if (child->argv) {
        char *const environment[] = {"LC_ALL=C", "TZ=UTC", nullptr};
        execvpe(child->argv[0], (char *const *)child->argv, environment);
        return command_fail(EXIT_FAILED, "cannot run %s: %s. Is PostgreSQL's server installed?",
                            child->argv[0], strerror(errno));
    }
    prctl(PR_SET_NAME, child->name);
    enum exit_status status = child->invocation->command->run(child->invocation);
    return fflush(stdout) == 0 ? status : EXIT_FAILED;
}

bool children_start(struct children *children, struct child child) {
    child.stop_signal = child.stop_signal ? child.stop_signal : SIGTERM;
    pid_t parent = getpid();
    fflush(stdout);
    child.pid = fork();
    if (child.pid == 0) {
        _exit((int)run_child(children, &child, parent));
    }
    if (child.pid < 0) {
        command_fail(EXIT_FAILED, "cannot start %s: %s", child.name, strerror(errno));
        return false;
    }
    children->started[children->count++] = child;
    return true;
}

static void report_exit(const struct children *children, const struct child *child, int status) {
    struct buffer log = {};
    children_read_log(children, child->name, &log);
    const char *text = buffer_text(&log);
    if (log.length > LOG_TAIL_BYTES) {
        text = strchrnul(text + log.length - LOG_TAIL_BYTES, '\n');
    }
    fputs(text, stderr);
    command_fail(EXIT_FAILED, "stopping the demo: %s ended with %s %d", child->name,
                 WIFSIGNALED(status) ? "signal" : "status",
                 WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    buffer_free(&log);
}

bool children_poll(struct children *children, int timeout_ms) {
    struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000};
    int signal_number =
        sigtimedwait(&children->signals, nullptr, timeout_ms < 0 ? nullptr : &timeout);
    if (signal_number > 0 && signal_number != SIGCHLD) {
        children->is_interrupted = true;
        return false;
    }
    for (size_t i = 0; i < children->count; i++) {
        struct child *child = &children->started[i];
        int status;
        if (child->pid && waitpid(child->pid, &status, WNOHANG) > 0) {
            child->pid = 0;
            if (status != 0 || child->is_service) {
                report_exit(children, child, status);
                return false;
            }
        }
    }
    return true;
}

bool children_run(struct children *children, struct child child) {
    bool is_running = children_start(children, child);
    while (is_running && children->started[children->count - 1].pid) {
        is_running = children_poll(children, -1);
    }
    return is_running;
}

// Waits for `pid`, or for all children if it is -1. Returns false after STOP_TIMEOUT_MS.
static bool wait_for_exit(pid_t pid) {
    int64_t deadline = get_monotonic_ms() + STOP_TIMEOUT_MS;
    while (waitpid(pid, nullptr, WNOHANG) >= 0) {
        if (get_monotonic_ms() > deadline) {
            return false;
        }
        usleep(STOP_POLL_INTERVAL_MS * 1000);
    }
    return true;
}

void children_stop(struct children *children) {
    for (size_t i = children->count; i-- > 0;) {
        const struct child *child = &children->started[i];
        if (child->pid && kill(child->pid, child->stop_signal) == 0 && !wait_for_exit(child->pid)) {
            kill(-child->pid, SIGKILL);
        }
    }
    wait_for_exit(-1);
}
