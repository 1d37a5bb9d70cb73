#include "handlers/response/score.h"

#include <sys/param.h>

enum {
    QUANTILE_COUNT = 101
};

int compute_score(int64_t value, struct value quantiles) {
    struct value_reader sorted = value_read_items(quantiles);
    if (sorted.remaining != QUANTILE_COUNT) {
        return NO_SCORE;
    }
    if (value >= value_get_integer_at(sorted, QUANTILE_COUNT - 1)) {
        return 100;
    }
    int lower_count = 0;
    for (int end = QUANTILE_COUNT; lower_count < end;) {
        int middle = (lower_count + end) / 2;
        if (value_get_integer_at(sorted, (size_t)middle) < value) {
            lower_count = middle + 1;
        } else {
            end = middle;
        }
    }
    return MIN((lower_count * 200 + QUANTILE_COUNT) / (2 * QUANTILE_COUNT), 99);
}
