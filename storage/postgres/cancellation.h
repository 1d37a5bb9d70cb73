// Ends the work of a statement that has timed out. Closing its connection would not: a backend
// notices that only when it next writes. Private to database.c; any thread.
#pragma once

#include <libpq-fe.h>

// Takes ownership of `connection`. A background thread cancels its statement and then closes it.
void cancellation_start(PGconn *connection);

// True while more than `limit` cancellations are pending. Backends that ignore them would pile up,
// so the caller must not connect then.
bool cancellation_is_over_limit(int limit);

// Waits up to 500 ms for pending cancellations, before the process exits.
void cancellation_wait(void);
