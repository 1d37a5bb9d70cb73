#include "server/api/route_metrics.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/prometheus.h"

#define REQUESTS_METRIC "chronicles_requests_total"
#define LATENCY_METRIC "chronicles_request_seconds"

// An unlisted status is counted as the last one.
static const unsigned statuses[] = {200, 304, 404, 429, 503, 204, 301,
                                    302, 400, 405, 410, 414, 500};
static const int64_t bucket_bounds_us[] = {100,   500,    1000,   2500,    5000,    10000,    25000,
                                           50000, 100000, 250000, 1000000, 3000000, INT64_MAX};

// The cells of one label.
enum {
    FIRST_STATUS = 0,
    FIRST_BUCKET = COUNT_OF(statuses),
    TOTAL_LATENCY_US = FIRST_BUCKET + COUNT_OF(bucket_bounds_us),
    CELL_COUNT,
};

struct route_metrics {
    size_t thread_count;
    _Atomic int64_t tables[][LABELS][CELL_COUNT];
};

struct route_metrics *route_metrics_create(size_t thread_count) {
    struct route_metrics *metrics =
        memory_allocate(1, sizeof *metrics + thread_count * sizeof *metrics->tables);
    metrics->thread_count = thread_count;
    return metrics;
}

// A cell has one writer, so it needs no locked instruction.
static void add_to_cell(_Atomic int64_t *cell, int64_t amount) {
    atomic_store_explicit(cell, atomic_load_explicit(cell, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

void route_metrics_count(struct route_metrics *metrics, size_t label,
                         const struct exchange *exchange) {
    int64_t latency_us = get_monotonic_us() - exchange->started_at_us;
    size_t status = 0;
    while (status < COUNT_OF(statuses) - 1 && statuses[status] != exchange->status) {
        status++;
    }
    size_t bucket = 0;
    while (latency_us > bucket_bounds_us[bucket]) {
        bucket++;
    }
    _Atomic int64_t *cells = metrics->tables[exchange->thread_index][label];
    add_to_cell(&cells[FIRST_STATUS + status], 1);
    add_to_cell(&cells[FIRST_BUCKET + bucket], 1);
    add_to_cell(&cells[TOTAL_LATENCY_US], latency_us);
}

static int64_t sum_cell(const struct route_metrics *metrics, size_t label, size_t cell) {
    int64_t total = 0;
    for (size_t i = 0; i < metrics->thread_count; i++) {
        total += atomic_load_explicit(&metrics->tables[i][label][cell], memory_order_relaxed);
    }
    return total;
}

// Only for a label that has been counted.
static const char *get_label_value(size_t label) {
    return label == LABEL_VIEWER ? "/ui/" : label == LABEL_OTHER ? "other" : routes[label].path;
}

static void write_request_counts(const struct route_metrics *metrics, size_t label,
                                 struct buffer *output) {
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        int64_t count = sum_cell(metrics, label, FIRST_STATUS + i);
        if (count) {
            char status[sizeof "4294967295"];
            snprintf(status, sizeof status, "%u", statuses[i]);
            struct prometheus_label labels[] = {
                {"route", get_label_value(label)}, {"status", status}, {}};
            prometheus_write_sample(output, REQUESTS_METRIC, labels, count);
        }
    }
}

static void write_latency(const struct route_metrics *metrics, size_t label,
                          struct buffer *output) {
    double bounds_seconds[COUNT_OF(bucket_bounds_us)];
    int64_t counts[COUNT_OF(bucket_bounds_us)];
    bool has_requests = false;
    for (size_t i = 0; i < COUNT_OF(bucket_bounds_us); i++) {
        bounds_seconds[i] =
            bucket_bounds_us[i] == INT64_MAX ? INFINITY : (double)bucket_bounds_us[i] / 1e6;
        counts[i] = sum_cell(metrics, label, FIRST_BUCKET + i);
        has_requests |= counts[i] > 0;
    }
    if (has_requests) {
        struct prometheus_label labels[] = {{"route", get_label_value(label)}, {}};
        struct prometheus_histogram histogram = {
            .bucket_count = COUNT_OF(bucket_bounds_us),
            .upper_bounds = bounds_seconds,
            .counts = counts,
            .sum = (double)sum_cell(metrics, label, TOTAL_LATENCY_US) / 1e6,
        };
        prometheus_write_histogram(output, LATENCY_METRIC, labels, &histogram);
    }
}

void route_metrics_write(const struct route_metrics *metrics, struct buffer *output) {
    prometheus_write_header(output, REQUESTS_METRIC, "counter", "Requests answered.");
    for (size_t label = 0; label < LABELS; label++) {
        write_request_counts(metrics, label, output);
    }
    prometheus_write_header(output, LATENCY_METRIC, "histogram",
                            "Time from receiving the request headers to queueing the response.");
    for (size_t label = 0; label < LABELS; label++) {
        write_latency(metrics, label, output);
    }
}
