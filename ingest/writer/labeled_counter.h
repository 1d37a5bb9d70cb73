// Counters whose labels come from untrusted input, and are therefore bounded: long names are
// truncated, and names beyond LABELED_COUNTER_LIMIT count as "(other)". Thread-safe, but only one
// thread may call labeled_counter_save.
#pragma once

#include <pthread.h>

#include "ingest/packet/packet.h"
#include "storage/postgres/database.h"

enum {
    LABELED_COUNTER_LIMIT = 200,
    LABELED_COUNTER_NAME_SIZE = 256,
};

// Initialize with {.lock = PTHREAD_MUTEX_INITIALIZER}. It needs no cleanup.
struct labeled_counter {
    pthread_mutex_t lock;
    size_t count;
    struct labeled_count {
        char name[LABELED_COUNTER_NAME_SIZE];
        int64_t total;
        int64_t saved_total; // the part of `total` that is in the database
    } entries[LABELED_COUNTER_LIMIT + 1];
};

// `name` is UTF-8.
void labeled_counter_add(struct labeled_counter *counter, const char *name, int64_t amount);
// Increments the counter of each ignored field of `packet`.
void labeled_counter_add_ignored(struct labeled_counter *counter, const struct packet *packet);

// Adds the unsaved increments to persistent_counters under `kind`, "loss" or "ignored_field". Sends
// no statement if there are none.
enum database_status labeled_counter_save(struct labeled_counter *counter, const char *kind,
                                          struct database *database);

// Appends the totals as a JSON object, or as a Prometheus counter with the label "name".
void labeled_counter_write_json(struct labeled_counter *counter, struct buffer *json);
void labeled_counter_write_metric(struct labeled_counter *counter, struct buffer *output,
                                  const char *metric, const char *help);
