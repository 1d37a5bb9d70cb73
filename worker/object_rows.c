#include "worker/object_rows.h"

bool object_rows_read_identity(const struct result *rows, size_t row,
                               struct details_identity *identity) {
    struct details_columns columns = {
        .fight_id = result_get(rows, row, "fight_id"),
        .world = result_get(rows, row, "world"),
        .started_at = result_get(rows, row, "started_at"),
        .revision = result_get(rows, row, "revision"),
        .size = result_get(rows, row, "size"),
        .hash = result_get(rows, row, "hash"),
    };
    return details_decode_identity(&columns, identity);
}
