#include "base/prometheus.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

void prometheus_write_header(struct buffer *output, const char *name, const char *type,
                             const char *help) {
    buffer_format(output, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void append_label(struct buffer *output, bool is_first, struct prometheus_label label) {
    buffer_format(output, "%c%s=\"", is_first ? '{' : ',', label.name);
    for (const char *next = label.value; *next; next++) {
        if (*next == '\\' || *next == '"' || *next == '\n') {
            buffer_append_byte(output, '\\');
        }
        buffer_append(output, *next == '\n' ? "n" : next, 1);
    }
    buffer_append_byte(output, '"');
}

// `upper_bound` is the value of a bucket's `le` label, or nullptr.
static void append_series(struct buffer *output, const char *name, const char *suffix,
                          const struct prometheus_label *labels, const char *upper_bound) {
    buffer_format(output, "%s%s", name, suffix);
    size_t label_count = 0;
    for (; labels && labels->name; labels++) {
        append_label(output, label_count++ == 0, *labels);
    }
    if (upper_bound) {
        append_label(output, label_count++ == 0, (struct prometheus_label){"le", upper_bound});
    }
    if (label_count) {
        buffer_append_byte(output, '}');
    }
}

void prometheus_write_sample(struct buffer *output, const char *name,
                             const struct prometheus_label *labels, int64_t value) {
    append_series(output, name, "", labels, nullptr);
    buffer_format(output, " %" PRId64 "\n", value);
}

void prometheus_write_histogram(struct buffer *output, const char *name,
                                const struct prometheus_label *labels,
                                const struct prometheus_histogram *histogram) {
    int64_t cumulative_count = 0;
    for (size_t i = 0; i < histogram->bucket_count; i++) {
        char upper_bound[32] = "+Inf";
        if (isfinite(histogram->upper_bounds[i])) {
            snprintf(upper_bound, sizeof upper_bound, "%g", histogram->upper_bounds[i]);
        }
        cumulative_count += histogram->counts[i];
        append_series(output, name, "_bucket", labels, upper_bound);
        buffer_format(output, " %" PRId64 "\n", cumulative_count);
    }
    append_series(output, name, "_sum", labels, nullptr);
    buffer_format(output, " %.6f\n", histogram->sum);
    append_series(output, name, "_count", labels, nullptr);
    buffer_format(output, " %" PRId64 "\n", cumulative_count);
}
