#include "base/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    REDRAW_INTERVAL_MS = 100
};

#define CLEAR_LINE "\r\033[K"

void progress_show(struct progress *progress, int64_t count, double fraction) {
    static const char full_bar[] = "##############################";
    const int width = sizeof full_bar - 1;
    int64_t now_ms = get_monotonic_ms();
    if (!progress->started_at_ms) {
        progress->started_at_ms = now_ms;
    }
    if (now_ms - progress->drawn_at_ms < REDRAW_INTERVAL_MS || !isatty(STDERR_FILENO)) {
        return;
    }
    progress->drawn_at_ms = now_ms;
    fprintf(stderr, CLEAR_LINE "%s ", progress->label);
    if (fraction >= 0) {
        fraction = fraction > 1 ? 1 : fraction;
        fprintf(stderr, "[%-*.*s] %3.0f%% ", width, (int)(fraction * width), full_bar,
                fraction * 100);
    }
    fprintf(stderr, "%" PRId64 " %s", count, progress->unit);
    if (now_ms > progress->started_at_ms) {
        fprintf(stderr, ", %" PRId64 "/s", count * 1000 / (now_ms - progress->started_at_ms));
    }
}

void progress_clear(struct progress *progress) {
    if (progress->drawn_at_ms) {
        fputs(CLEAR_LINE, stderr);
        progress->drawn_at_ms = 0;
    }
}
