#include "cli/daemon.h"

#include <sys/resource.h>

#include "base/shutdown.h"
#include "base/thread.h"
#include "storage/postgres/schema.h"

enum {
    SCHEMA_CHECK_TIMEOUT_MS = 2000,
    SCHEMA_CHECK_INTERVAL_MS = 1000,
    MAX_METRICS_CONNECTIONS = 32,
};

static bool shut_down_with_error(struct daemon *daemon, const char *cause) {
    log_event(LOG_ERROR, "cannot_run", LOG_TEXT("cause", cause));
    daemon->has_failed = true;
    request_shutdown();
    return false;
}

static void *retry_schema_check(void *context) {
    struct daemon *daemon = context;
    enum database_status status = DATABASE_UNAVAILABLE;
    while (status != DATABASE_OK && status != DATABASE_QUERY_ERROR &&
           !wait_for_shutdown(SCHEMA_CHECK_INTERVAL_MS)) {
        status = schema_check_once(daemon->database);
    }
    if (status == DATABASE_QUERY_ERROR) {
        shut_down_with_error(daemon, database_get_error(daemon->database));
    }
    database_disconnect(daemon->database);
    return nullptr;
}

static bool check_schema(struct daemon *daemon) {
    struct database *database =
        database_create(daemon->settings->database_url, SCHEMA_CHECK_TIMEOUT_MS);
    enum database_status status = schema_check_once(database);
    if (status == DATABASE_QUERY_ERROR) {
        shut_down_with_error(daemon, database_get_error(database));
    } else if (status != DATABASE_OK) {
        log_event(LOG_WARNING, "schema_check_put_off",
                  LOG_TEXT("cause", database_get_error(database)));
        daemon->database = database;
        daemon->schema_check_thread = thread_start(retry_schema_check, daemon);
        return true;
    }
    database_free(database);
    return status == DATABASE_OK;
}

static void send_metrics(struct exchange *exchange, void *context) {
    const struct daemon *daemon = context;
    if (!exchange_has_path(exchange, "/metrics")) {
        exchange_send_problem(exchange, 404, nullptr, "This listener has only /metrics.");
        return;
    }
    struct buffer text = {};
    if (daemon->write_metrics) {
        daemon->write_metrics(&text, daemon->context);
    }
    counters_write(&text, daemon->name);
    exchange_send_buffer(exchange, 200, "text/plain; version=0.0.4; charset=utf-8", nullptr, &text);
}

static bool start_metrics(struct daemon *daemon) {
    struct listener_options options = {
        .name = "metrics",
        .address = &daemon->settings->metrics_listen,
        .threads = 1,
        .max_connections = MAX_METRICS_CONNECTIONS,
        .respond = send_metrics,
        .context = daemon,
    };
    struct error error;
    daemon->metrics_listener = listener_start(&options, &error);
    return daemon->metrics_listener || shut_down_with_error(daemon, error.message);
}

static void raise_descriptor_limit(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

bool daemon_start(struct daemon *daemon) {
    install_shutdown_handlers();
    raise_descriptor_limit();
    return (!daemon->settings->metrics_listen.length || start_metrics(daemon)) &&
           check_schema(daemon);
}

void daemon_listen(struct daemon *daemon, struct listener_options options) {
    options.threads = (size_t)daemon->settings->threads;
    options.max_connections = (size_t)daemon->settings->max_connections;
    options.access_log = daemon->settings->access_log;
    struct error error;
    struct listener *listener = listener_start(&options, &error);
    if (!listener) {
        shut_down_with_error(daemon, error.message);
        return;
    }
    wait_for_shutdown(-1);
    log_event(LOG_INFO, "stopping");
    listener_stop(listener);
}

enum exit_status daemon_finish(struct daemon *daemon) {
    request_shutdown();
    listener_stop(daemon->metrics_listener);
    if (daemon->database) {
        pthread_join(daemon->schema_check_thread, nullptr);
        database_free(daemon->database);
    }
    return daemon->has_failed ? EXIT_FAILED : EXIT_OK;
}
