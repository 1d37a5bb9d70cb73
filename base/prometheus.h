// Appends metrics in the Prometheus text exposition format. Thread-safe.
#pragma once

#include "base/buffer.h"

// A label list ends with {}; nullptr is an empty list. Values are escaped, names are not.
struct prometheus_label {
    const char *name;
    const char *value;
};

// Appends the HELP and TYPE lines. `type` is "counter", "gauge" or "histogram".
void prometheus_write_header(struct buffer *output, const char *name, const char *type,
                             const char *help);

void prometheus_write_sample(struct buffer *output, const char *name,
                             const struct prometheus_label *labels, int64_t value);

struct prometheus_histogram {
    size_t bucket_count;
    const double *upper_bounds; // ascending; the last is INFINITY
    const int64_t *counts;      // per bucket, not cumulative
    double sum;
};

// Appends the _bucket, _sum and _count samples.
void prometheus_write_histogram(struct buffer *output, const char *name,
                                const struct prometheus_label *labels,
                                const struct prometheus_histogram *histogram);
