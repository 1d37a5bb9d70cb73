// Timestamp parsing and formatting. A timestamp is always Unix time in milliseconds. Thread-safe.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

constexpr int64_t SECOND = 1000;
constexpr int64_t MINUTE = 60 * SECOND;
constexpr int64_t HOUR = 60 * MINUTE;
constexpr int64_t DAY = 24 * HOUR;
// The last millisecond of the year 9999.
constexpr int64_t TIMESTAMP_LATEST = 253'402'300'799'999;

enum {
    TIMESTAMP_SIZE = sizeof "2026-10-24T09:15:34.000Z",
    DATE_LENGTH = sizeof "2026-10-24" - 1,
    MONTH_LENGTH = sizeof "2026-10" - 1,
};

// For the years 0 to 9999. The first DATE_LENGTH or MONTH_LENGTH bytes are the date or month.
void timestamp_format(int64_t milliseconds, char text[TIMESTAMP_SIZE]);

// Parses RFC 3339 (also with a space for the T, or a short offset) or Unix seconds (milliseconds
// from 10^11 up). Truncates to milliseconds. The caller prefixes an error with the field's name.
bool timestamp_parse(const char *text, int64_t *milliseconds, struct error *error);

// Parses YYYY-MM as the first millisecond of that month.
bool timestamp_parse_month(const char *text, int64_t *milliseconds);

// Parses a timestamp, or a date as its midnight plus `time_of_day_ms`.
bool timestamp_parse_time_or_date(const char *text, int64_t time_of_day_ms, int64_t *milliseconds,
                                  struct error *error);
