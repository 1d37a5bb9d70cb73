// Decodes the input as a cursor of each paged route.
#include "handlers/request/cursor.h"
#include "handlers/routes.h"
#include "tests/fuzz/fuzz.h"

void fuzz(const char *text, size_t) {
    for (const struct route *route = routes; route->path; route++) {
        const struct cursor_part *parts = route->cursor_parts;
        struct buffer decoded = {};
        struct argument arguments[CURSOR_PART_LIMIT] = {};
        if (parts && cursor_decode(text, parts, &decoded, arguments)) {
            for (size_t i = 0; parts[i].type; i++) {
                assert(arguments[i].name == parts[i].argument_name);
                // PostgreSQL rejects invalid UTF-8, and the client would get a 500.
                struct value value = arguments[i].value;
                assert(parts[i].type != CURSOR_TEXT ||
                       text_count_characters(value.data, value.length) >= 0);
            }
        }
        buffer_free(&decoded);
    }
}
