// Graceful shutdown of a daemon. The first SIGTERM or SIGINT requests it; a second exits
// immediately with status 1. Thread-safe.
#pragma once

#include <stdint.h>

void install_shutdown_handlers(void);
void request_shutdown(void);
bool is_shutdown_requested(void);

// Returns true once shutdown is requested, or false after `timeout_ms`. A negative timeout waits
// indefinitely.
bool wait_for_shutdown(int timeout_ms);
