// Structured logging: one line of JSON per event, on standard error. Values are escaped, so that
// input cannot forge a line. Thread-safe.
//
//     log_event(LOG_WARNING, "upload_failed", LOG_NUMBER("fight", id), LOG_TEXT("cause", cause));
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum log_level {
    LOG_DEBUG,
    LOG_INFO,
    LOG_WARNING,
    LOG_ERROR,
};

struct log_field {
    const char *key;
    bool is_number;
    const char *text;
    int64_t number;
};

#define LOG_TEXT(name, value) ((struct log_field){.key = (name), .text = (value)})
#define LOG_NUMBER(name, value)                                                                    \
    ((struct log_field){.key = (name), .is_number = true, .number = (int64_t)(value)})

// The variadic arguments are LOG_TEXT and LOG_NUMBER fields.
#define log_event(level, event, ...)                                                               \
    log_fields(level, event, (struct log_field[]){__VA_ARGS__ __VA_OPT__(, ){}})
void log_fields(enum log_level level, const char *event, const struct log_field *fields);

// Call before other threads start.
void log_set_level(enum log_level level);
bool log_parse_level(const char *name, enum log_level *level);
