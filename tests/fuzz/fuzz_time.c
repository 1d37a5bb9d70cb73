// Times, dates and months.
#include "base/timestamp.h"
#include "tests/fuzz/fuzz.h"

static void check_round_trip(int64_t time) {
    char text[TIMESTAMP_SIZE];
    timestamp_format(time, text);
    int64_t parsed = 0;
    bool is_parsed = timestamp_parse(text, &parsed, &(struct error){});
    assert(is_parsed && parsed == time);
}

void fuzz(const char *text, size_t) {
    int64_t time;
    if (timestamp_parse_time_or_date(text, DAY - 1, &time, &(struct error){})) {
        check_round_trip(time);
    }
    if (timestamp_parse_month(text, &time)) {
        assert(time % DAY == 0);
        check_round_trip(time);
    }
}
