#include "ingest/writer/labeled_counter.h"

#include "base/clock.h"
#include "base/json_writer.h"
#include "base/memory.h"
#include "base/prometheus.h"
#include "storage/postgres/call.h"

static const char overflow_name[] = "(other)";

// Returns nullptr if `name` is new and `counter` already has `max_entries` entries.
static struct labeled_count *find_or_add_entry(struct labeled_counter *counter, const char *name,
                                               size_t length, size_t max_entries) {
    for (size_t i = 0; i < counter->count; i++) {
        struct labeled_count *entry = &counter->entries[i];
        if (entry->name[length] == '\0' && memcmp(entry->name, name, length) == 0) {
            return entry;
        }
    }
    if (counter->count >= max_entries) {
        return nullptr;
    }
    memcpy(counter->entries[counter->count].name, name, length);
    return &counter->entries[counter->count++];
}

void labeled_counter_add(struct labeled_counter *counter, const char *name, int64_t amount) {
    size_t length = strnlen(name, LABELED_COUNTER_NAME_SIZE - 1);
    while (length && (name[length] & 0xC0) == 0x80) {
        length--; // to a UTF-8 character boundary
    }
    pthread_mutex_lock(&counter->lock);
    struct labeled_count *entry = find_or_add_entry(counter, name, length, LABELED_COUNTER_LIMIT);
    if (!entry) {
        entry = find_or_add_entry(counter, overflow_name, strlen(overflow_name), SIZE_MAX);
    }
    entry->total += amount;
    pthread_mutex_unlock(&counter->lock);
}

void labeled_counter_add_ignored(struct labeled_counter *counter, const struct packet *packet) {
    for (size_t i = 0; i < packet->ignored_count; i++) {
        labeled_counter_add(counter, packet->ignored[i], 1);
    }
}

enum database_status labeled_counter_save(struct labeled_counter *counter, const char *kind,
                                          struct database *database) {
    int64_t totals[COUNT_OF(counter->entries)];
    struct values names = {};
    struct values amounts = {};
    pthread_mutex_lock(&counter->lock);
    size_t count = counter->count;
    for (size_t i = 0; i < count; i++) {
        totals[i] = counter->entries[i].total;
        if (totals[i] > counter->entries[i].saved_total) {
            values_add_text(&names, counter->entries[i].name);
            values_add_integer(&amounts, totals[i] - counter->entries[i].saved_total);
        }
    }
    pthread_mutex_unlock(&counter->lock);
    if (!names.count) {
        return DATABASE_OK;
    }

    enum database_status status = database_call(
        database, "maintenance.increment_counters",
        ARGUMENTS(TEXT_ARGUMENT("kind", kind), ARRAY_ARGUMENT("names", TYPE_TEXT, &names),
                  ARRAY_ARGUMENT("counts", TYPE_BIGINT, &amounts),
                  TIME_ARGUMENT("now", get_realtime_ms())),
        nullptr);
    for (size_t i = 0; i < count && status == DATABASE_OK; i++) {
        counter->entries[i].saved_total = totals[i];
    }
    values_free(&amounts);
    values_free(&names);
    return status;
}

void labeled_counter_write_json(struct labeled_counter *counter, struct buffer *json) {
    write_open(json, '{');
    pthread_mutex_lock(&counter->lock);
    for (size_t i = 0; i < counter->count; i++) {
        write_escaped_key(json, counter->entries[i].name, strlen(counter->entries[i].name));
        write_integer(json, counter->entries[i].total);
    }
    pthread_mutex_unlock(&counter->lock);
    write_close(json, '}');
}

void labeled_counter_write_metric(struct labeled_counter *counter, struct buffer *output,
                                  const char *metric, const char *help) {
    prometheus_write_header(output, metric, "counter", help);
    pthread_mutex_lock(&counter->lock);
    for (size_t i = 0; i < counter->count; i++) {
        const struct labeled_count *entry = &counter->entries[i];
        prometheus_write_sample(
            output, metric, (struct prometheus_label[]){{"name", entry->name}, {}}, entry->total);
    }
    pthread_mutex_unlock(&counter->lock);
}
