#include "server/http/problem.h"

#include <microhttpd.h>

#include "base/json_writer.h"

void problem_write(struct buffer *json, unsigned status, const char *detail, size_t detail_length) {
    write_open(json, '{');
    write_key(json, "type");
    write_text(json, "about:blank");
    write_key(json, "title");
    write_text(json, MHD_get_reason_phrase_for(status));
    write_key(json, "status");
    write_integer(json, status);
    write_key(json, "detail");
    write_string(json, detail, detail_length);
    write_close(json, '}');
}
