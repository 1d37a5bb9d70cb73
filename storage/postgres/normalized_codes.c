#include "storage/postgres/normalized_codes.h"

#include "base/json_writer.h"
#include "base/text.h"
#include "queries.h"

static void write_code_map(struct buffer *json, const struct result *codes) {
    struct buffer normalized = {};
    write_open(json, '{');
    for (size_t row = 0; row < result_count_rows(codes); row++) {
        struct value code = result_get(codes, row, "code");
        normalized.length = 0;
        if (!text_append_code(&normalized, code.data, code.length) &&
            strcmp(buffer_text(&normalized), code.data) != 0) {
            write_escaped_key(json, code.data, code.length);
            write_text(json, normalized.data);
        }
    }
    write_close(json, '}');
    buffer_free(&normalized);
}

enum database_status normalized_codes_prepare(struct database *database,
                                              const char *migration_path) {
    if (!strstr(migration_path, "_normalized_codes.sql")) {
        return DATABASE_OK;
    }
    struct result *codes = nullptr;
    enum database_status status =
        database_query(database, query_list_stored_codes, nullptr, &codes);
    if (status != DATABASE_OK) {
        return status;
    }
    struct buffer json = {};
    write_code_map(&json, codes);
    struct values parameters = {};
    values_add_text(&parameters, buffer_text(&json));
    status = database_query(database, query_set_normalized_codes, &parameters, nullptr);
    values_free(&parameters);
    buffer_free(&json);
    result_free(codes);
    return status;
}
