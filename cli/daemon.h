// The startup and shutdown that serve, intake and work share: signals, the descriptor limit, the
// schema check and the Prometheus listener. For the main thread.
//
//     struct daemon daemon = {.name = DAEMON_WORK, .settings = invocation->settings};
//     if (daemon_start(&daemon)) { run until is_shutdown_requested, or call daemon_listen }
//     return daemon_finish(&daemon);
#pragma once

#include <pthread.h>

#include "base/counters.h"
#include "cli/command.h"
#include "server/http/listener.h"

struct daemon {
    enum daemon_name name;
    const struct settings *settings;
    // Optional: appends metrics of its own, and may set gauges. It runs on an HTTP thread, at any
    // time from daemon_start to daemon_finish.
    void (*write_metrics)(struct buffer *output, void *context);
    void *context;

    // The rest is private, and zero-initialized.
    atomic_bool has_failed;
    struct listener *metrics_listener;
    struct database *database;
    pthread_t schema_check_thread;
};

// Logs the cause and returns false for an unknown schema or an address in use. If PostgreSQL is
// unavailable, the daemon starts, and shuts down later if the schema is unknown. Until then,
// schema_check_once keeps its threads from using that schema.
bool daemon_start(struct daemon *daemon);

// Runs a listener until a shutdown is requested, then drains it. Sets THREADS, MAX_CONNECTIONS and
// ACCESS_LOG in `options` from the settings.
void daemon_listen(struct daemon *daemon, struct listener_options options);

// Call it even if daemon_start failed.
enum exit_status daemon_finish(struct daemon *daemon);
