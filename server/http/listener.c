// The listening socket and the acceptor thread, which assigns connections to loops round-robin.
#include "server/http/listener.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/log_throttle.h"
#include "base/memory.h"
#include "base/thread.h"
#include "server/http/loop.h"

enum {
    // For the database, the object store and other listeners.
    RESERVED_DESCRIPTORS = 512,
    ACCEPT_RETRY_DELAY_MS = 5,
    // At the descriptor limit accept4 alternately fails and succeeds, which would flood the log.
    RECOVERY_DELAY_MS = 10000,
};

struct listener {
    struct listener_options options;
    struct listen_address address;
    int socket;
    int stop_fd;
    pthread_t thread;
    struct outage outage;
    size_t next_loop_index;
    size_t loop_count;
    struct loop *loops[];
};

// Returns nullptr for TCP.
static const char *get_socket_path(const struct listen_address *address) {
    const struct sockaddr_un *local = (const struct sockaddr_un *)&address->socket;
    return local->sun_family == AF_UNIX ? local->sun_path : nullptr;
}

static void format_address(const struct listen_address *address, struct buffer *text) {
    if (get_socket_path(address)) {
        buffer_format(text, "unix:%s", get_socket_path(address));
        return;
    }
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getnameinfo((const struct sockaddr *)&address->socket, address->length, host, sizeof host, port,
                sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    buffer_format(text, address->socket.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

// Removes the socket file of a killed process. A live socket or any other file is kept.
static void remove_stale_socket(const struct listen_address *address) {
    struct stat file;
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0) {
        return;
    }
    if (lstat(get_socket_path(address), &file) == 0 && S_ISSOCK(file.st_mode) &&
        connect(probe, (const struct sockaddr *)&address->socket, address->length) != 0 &&
        errno == ECONNREFUSED) {
        unlink(get_socket_path(address));
    }
    close(probe);
}

// Stores the bound port in `address`. Returns -1 and sets errno on failure.
static int open_socket(struct listen_address *address) {
    const char *path = get_socket_path(address);
    if (path) {
        remove_stale_socket(address);
    }
    struct sockaddr *name = (struct sockaddr *)&address->socket;
    int socket_fd = socket(name->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    // Mode 0666: as with a loopback port, any local user may connect if the directory allows it.
    if (socket_fd < 0 || setsockopt(socket_fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(socket_fd, name, address->length) || (path && chmod(path, 0666)) ||
        listen(socket_fd, SOMAXCONN) || getsockname(socket_fd, name, &address->length)) {
        int cause = errno;
        close(socket_fd);
        errno = cause;
        return -1;
    }
    return socket_fd;
}

static struct loop *get_next_loop(struct listener *listener) {
    return listener->loops[listener->next_loop_index++ % listener->loop_count];
}

// Returns false if the process is out of descriptors or memory.
static bool accept_pending_connections(struct listener *listener) {
    for (size_t i = 0; i < SOMAXCONN; i++) {
        struct accepted_socket accepted = {.length = sizeof accepted.address};
        accepted.socket = accept4(listener->socket, (struct sockaddr *)&accepted.address,
                                  &accepted.length, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (accepted.socket < 0) {
            return errno != EMFILE && errno != ENFILE && errno != ENOBUFS && errno != ENOMEM;
        }
        loop_add_connection(get_next_loop(listener), &accepted);
    }
    return true;
}

static void *run_acceptor(void *context) {
    struct listener *listener = context;
    struct pollfd poll_fds[] = {{listener->stop_fd, POLLIN, 0}, {listener->socket, POLLIN, 0}};
    int64_t recovered_at_ms = 0;
    while (!poll_fds[0].revents) {
        poll(poll_fds, COUNT_OF(poll_fds), -1);
        if (accept_pending_connections(listener)) {
            if (get_adjustable_monotonic_ms() >= recovered_at_ms) {
                outage_end(&listener->outage);
            }
            continue;
        }
        recovered_at_ms = get_adjustable_monotonic_ms() + RECOVERY_DELAY_MS;
        // accept4 fails even with an empty backlog, so evict only if a connection is pending.
        outage_report(&listener->outage, strerror(errno));
        if (poll(&poll_fds[1], 1, 0) > 0) {
            loop_evict(get_next_loop(listener));
            poll(poll_fds, 1, ACCEPT_RETRY_DELAY_MS);
        }
    }
    return nullptr;
}

static size_t get_connection_limit(const struct listener_options *options) {
    struct rlimit descriptors;
    getrlimit(RLIMIT_NOFILE, &descriptors);
    size_t half = descriptors.rlim_cur / 2;
    size_t allowed =
        descriptors.rlim_cur - (half < RESERVED_DESCRIPTORS ? half : RESERVED_DESCRIPTORS);
    if (allowed >= options->max_connections) {
        return options->max_connections;
    }
    log_event(LOG_WARNING, "connection_limit_lowered", LOG_TEXT("listener", options->name),
              LOG_NUMBER("limit", allowed), LOG_TEXT("hint", "raise the limit on open files"));
    return allowed;
}

static bool start_threads(struct listener *listener) {
    size_t threads = listener->options.threads;
    size_t limit_per_loop = (get_connection_limit(&listener->options) + threads - 1) / threads;
    for (; listener->loop_count < threads; listener->loop_count++) {
        listener->loops[listener->loop_count] =
            loop_start(&listener->options, listener->loop_count, limit_per_loop);
        if (!listener->loops[listener->loop_count]) {
            return false;
        }
    }
    listener->thread = thread_start(run_acceptor, listener);
    return true;
}

static void destroy_listener(struct listener *listener) {
    if (listener->socket >= 0 && get_socket_path(&listener->address)) {
        unlink(get_socket_path(&listener->address));
    }
    close(listener->socket);
    close(listener->stop_fd);
    for (size_t i = 0; i < listener->loop_count; i++) {
        loop_drain(listener->loops[i]);
    }
    for (size_t i = 0; i < listener->loop_count; i++) {
        loop_free(listener->loops[i]);
    }
    free(listener);
}

struct listener *listener_start(const struct listener_options *options, struct error *error) {
    struct listener *listener =
        memory_allocate(1, sizeof *listener + options->threads * sizeof(struct loop *));
    listener->options = *options;
    listener->address = *options->address;
    listener->options.address = &listener->address;
    listener->outage.failed_event = "accepting_failed";
    listener->outage.recovered_event = "accepting_recovered";
    listener->stop_fd = eventfd(0, EFD_CLOEXEC);
    listener->socket = open_socket(&listener->address);
    bool is_started = listener->stop_fd >= 0 && listener->socket >= 0 && start_threads(listener);
    const char *cause = strerror(errno);

    struct buffer address = {};
    format_address(&listener->address, &address);
    if (is_started) {
        log_event(LOG_INFO, "listening", LOG_TEXT("listener", options->name),
                  LOG_TEXT("address", buffer_text(&address)));
    } else {
        set_error(error, "cannot listen on %s: %s", buffer_text(&address), cause);
        destroy_listener(listener);
    }
    buffer_free(&address);
    return is_started ? listener : nullptr;
}

void listener_stop(struct listener *listener) {
    if (listener) {
        eventfd_write(listener->stop_fd, 1);
        pthread_join(listener->thread, nullptr);
        destroy_listener(listener);
    }
}
