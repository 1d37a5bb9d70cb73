// A progress bar on standard error, drawn only if that is a terminal. Single-threaded.
#pragma once

#include <stdint.h>

struct progress {
    const char *label; // "Importing"
    const char *unit;  // "packets"
    int64_t started_at_ms;
    int64_t drawn_at_ms;
};

// `fraction` is the completed part, from 0 to 1, or negative if the total is unknown.
void progress_show(struct progress *progress, int64_t count, double fraction);

// Erases the bar until the next progress_show.
void progress_clear(struct progress *progress);
