// Normalization of names and codes, and JSON string escaping.
#include "base/json_writer.h"
#include "tests/fuzz/fuzz.h"

static void check_json(const char *text, size_t length, bool is_valid) {
    struct buffer output = {};
    write_string(&output, text, length);
    json_t *json =
        json_loadb(output.data, output.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, nullptr);
    assert(json && !memchr(output.data, '\n', output.length));
    assert(!is_valid || strcmp(json_string_value(json), text) == 0);
    json_decref(json);
    buffer_free(&output);
}

// Normalization must be idempotent, so that a code from a response works in a URL.
static void check_normalization(const char *text, size_t length) {
    struct buffer code = {};
    struct buffer renormalized = {};
    struct buffer folded = {};
    text_append_code(&code, text, length);
    text_append_code(&renormalized, buffer_text(&code), code.length);
    text_append_folded(&folded, text, length);
    assert(strcmp(buffer_text(&renormalized), code.data) == 0);
    assert(is_text(code.data) && is_text(buffer_text(&folded)));
    buffer_free(&code);
    buffer_free(&renormalized);
    buffer_free(&folded);
}

void fuzz(const char *text, size_t length) {
    bool is_valid = text_count_characters(text, length) >= 0;
    check_json(text, length, is_valid);
    if (is_valid) {
        check_normalization(text, length);
    }
}
