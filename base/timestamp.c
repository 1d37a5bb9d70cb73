#include "base/timestamp.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

constexpr int64_t MIN_UNIX_MILLISECONDS = 100'000'000'000;

static void write_digits(char *text, int count, int64_t number) {
    while (count--) {
        text[count] = (char)('0' + number % 10);
        number /= 10;
    }
}

void timestamp_format(int64_t milliseconds, char text[TIMESTAMP_SIZE]) {
    int64_t time_of_day_ms = (milliseconds % DAY + DAY) % DAY;
    time_t midnight = (milliseconds - time_of_day_ms) / SECOND;

    // gmtime_r takes a process-wide lock, and consecutive timestamps usually have the same date.
    static thread_local struct tm date;
    static thread_local time_t date_midnight = 1;
    if (midnight != date_midnight) {
        gmtime_r(&midnight, &date);
        date_midnight = midnight;
    }
    memcpy(text, "0000-00-00T00:00:00.000Z", TIMESTAMP_SIZE);
    write_digits(text, 4, date.tm_year + 1900);
    write_digits(text + 5, 2, date.tm_mon + 1);
    write_digits(text + 8, 2, date.tm_mday);
    write_digits(text + 11, 2, time_of_day_ms / HOUR);
    write_digits(text + 14, 2, time_of_day_ms % HOUR / MINUTE);
    write_digits(text + 17, 2, time_of_day_ms % MINUTE / SECOND);
    write_digits(text + 20, 3, time_of_day_ms % SECOND);
}

// Each read_ function parses at *text and advances it. strptime is not used because it accepts
// one-digit fields and February 31.
static bool read_number(const char **text, int digits, int maximum, int *number) {
    for (*number = 0; digits--; ++*text) {
        if (!isdigit((unsigned char)**text)) {
            return false;
        }
        *number = *number * 10 + (**text - '0');
    }
    return *number <= maximum;
}

static bool read_one_of(const char **text, const char *characters) {
    bool found = **text && strchr(characters, **text);
    *text += found;
    return found;
}

static bool read_date(const char **text, bool with_day, int64_t *milliseconds) {
    int year = 0;
    int month = 0;
    int day = 1;
    if (!read_number(text, 4, 9999, &year) || !read_one_of(text, "-") ||
        !read_number(text, 2, 12, &month) ||
        (with_day && !(read_one_of(text, "-") && read_number(text, 2, 31, &day)))) {
        return false;
    }
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *milliseconds = timegm(&date) * SECOND;
    // timegm normalizes an invalid date into an adjacent month.
    return year > 0 && date.tm_mon == month - 1;
}

// Returns the fraction in thousandths, or 0 if there is none.
static int64_t read_fraction(const char **text) {
    int64_t thousandths = 0;
    if (**text == '.' && isdigit((unsigned char)(*text)[1])) {
        ++*text;
        for (int64_t weight = 100; isdigit((unsigned char)**text); ++*text, weight /= 10) {
            thousandths += weight * (**text - '0');
        }
    }
    return thousandths;
}

static bool read_time_of_day(const char **text, int64_t *milliseconds) {
    int hour = 0;
    int minute = 0;
    int second = 0;
    bool is_valid = read_number(text, 2, 23, &hour) && read_one_of(text, ":") &&
                    read_number(text, 2, 59, &minute) && read_one_of(text, ":") &&
                    read_number(text, 2, 60, &second);
    *milliseconds = hour * HOUR + minute * MINUTE + second * SECOND + read_fraction(text);
    return is_valid;
}

static bool read_offset(const char **text, int64_t *milliseconds) {
    int sign = **text == '-' ? -1 : 1;
    int hours = 0;
    int minutes = 0;
    if (!read_one_of(text, "Zz")) {
        if (!read_one_of(text, "+-") || !read_number(text, 2, 23, &hours)) {
            return false;
        }
        if ((read_one_of(text, ":") || **text) && !read_number(text, 2, 59, &minutes)) {
            return false;
        }
    }
    *milliseconds = sign * (hours * HOUR + minutes * MINUTE);
    return true;
}

static bool parse_unix(const char *text, int64_t *milliseconds) {
    int64_t number = 0;
    const char *start = text;
    for (; isdigit((unsigned char)*text) && number <= TIMESTAMP_LATEST; text++) {
        number = number * 10 + (*text - '0');
    }
    bool has_digits = text > start;
    int64_t fraction = read_fraction(&text);
    *milliseconds = number >= MIN_UNIX_MILLISECONDS ? number : number * SECOND + fraction;
    return has_digits && !*text;
}

bool timestamp_parse(const char *text, int64_t *milliseconds, struct error *error) {
    if (!parse_unix(text, milliseconds)) {
        int64_t midnight = 0;
        int64_t time_of_day_ms = 0;
        int64_t offset = 0;
        bool has_local_time = read_date(&text, true, &midnight) && read_one_of(&text, "Tt ") &&
                              read_time_of_day(&text, &time_of_day_ms);
        if (has_local_time && !*text) {
            return set_error(error, "has no UTC offset: add Z, or one such as +03:00");
        }
        if (!has_local_time || !read_offset(&text, &offset) || *text) {
            return set_error(error, "is not a time such as 2026-10-24T09:00:00Z, or Unix seconds");
        }
        *milliseconds = midnight + time_of_day_ms - offset;
    }
    return *milliseconds <= TIMESTAMP_LATEST || set_error(error, "is after the year 9999");
}

static bool parse_date(const char *text, int64_t *milliseconds) {
    return read_date(&text, true, milliseconds) && !*text;
}

bool timestamp_parse_month(const char *text, int64_t *milliseconds) {
    return read_date(&text, false, milliseconds) && !*text;
}

bool timestamp_parse_time_or_date(const char *text, int64_t time_of_day_ms, int64_t *milliseconds,
                                  struct error *error) {
    if (parse_date(text, milliseconds)) {
        *milliseconds += time_of_day_ms;
        return true;
    }
    return timestamp_parse(text, milliseconds, error) ||
           set_error(error, "%s; a date such as 2026-10-24 passes too", error->message);
}
