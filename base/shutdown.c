#include "base/shutdown.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

static atomic_bool is_requested;
static atomic_bool is_signalled;
// Never read, so one write wakes all current and future waiters.
static int wakeup_fd = -1;

void request_shutdown(void) {
    atomic_store(&is_requested, true);
    eventfd_write(wakeup_fd, 1);
}

static void on_signal(int) {
    if (atomic_exchange(&is_signalled, true)) {
        _exit(EXIT_FAILURE);
    }
    int saved_errno = errno;
    request_shutdown();
    errno = saved_errno;
}

void install_shutdown_handlers(void) {
    wakeup_fd = eventfd(0, EFD_CLOEXEC);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, nullptr);
    sigaction(SIGINT, &action, nullptr);
    signal(SIGPIPE, SIG_IGN);
}

bool is_shutdown_requested(void) {
    return atomic_load(&is_requested);
}

bool wait_for_shutdown(int timeout_ms) {
    struct pollfd poll_fd = {.fd = wakeup_fd, .events = POLLIN};
    do {
        poll(&poll_fd, 1, timeout_ms);
    } while (timeout_ms < 0 && !is_shutdown_requested());
    return is_shutdown_requested();
}
