#include "ingest/packet/json_repair.h"

#include <ctype.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define PLACEHOLDER_PREFIX "\xef\xb7\x90\xef\xb7\x91" // U+FDD0 U+FDD1
#define DEPTH_PLACEHOLDER PLACEHOLDER_PREFIX "deep"

enum {
    PREFIX_LENGTH = sizeof PLACEHOLDER_PREFIX - 1,
    HEX_DIGIT_COUNT = 4,
    ESCAPE_LENGTH = 2 + HEX_DIGIT_COUNT,
    PLACEHOLDER_LENGTH = PREFIX_LENGTH + HEX_DIGIT_COUNT,
};

struct repair_state {
    const char *text;
    size_t length;
    size_t offset; // of the next token
    int64_t depth;
    struct buffer *output;
    bool has_placeholder;
};

static bool is_number_start(char byte) {
    return byte == '-' || isdigit((unsigned char)byte);
}

size_t json_find_token_end(const char *text, size_t length, size_t start) {
    size_t end = start + 1;
    if (text[start] == '"') {
        while (end < length && text[end] != '"') {
            end += text[end] == '\\' ? 2 : 1;
        }
        return end < length ? end + 1 : length;
    }
    if (is_number_start(text[start])) {
        while (end < length && text[end] && strchr("0123456789.eE+-", text[end])) {
            end++;
        }
    }
    return end;
}

// -1 unless `digits` starts with four hex digits.
static int32_t parse_code_unit(const char *digits) {
    char copy[HEX_DIGIT_COUNT + 1] = "";
    memcpy(copy, digits, HEX_DIGIT_COUNT);
    bool is_hex = strspn(copy, "0123456789abcdefABCDEF") == HEX_DIGIT_COUNT;
    return is_hex ? (int32_t)strtol(copy, nullptr, 16) : -1;
}

// The UTF-16 code unit of the \u escape at `next`, or -1.
static int32_t parse_escape(const char *next, const char *end) {
    bool is_escape = end - next >= ESCAPE_LENGTH && next[0] == '\\' && next[1] == 'u';
    return is_escape ? parse_code_unit(next + 2) : -1;
}

static bool is_high_surrogate(int32_t unit) {
    return unit >= 0xd800 && unit <= 0xdbff;
}

static bool is_low_surrogate(int32_t unit) {
    return unit >= 0xdc00 && unit <= 0xdfff;
}

static bool is_before_colon(const struct repair_state *repair) {
    size_t offset = repair->offset;
    while (offset < repair->length && isspace((unsigned char)repair->text[offset])) {
        offset++;
    }
    return offset < repair->length && repair->text[offset] == ':';
}

static void append_string(struct repair_state *repair, const char *next, const char *end) {
    bool is_key = is_before_colon(repair);
    while (next < end) {
        int32_t unit = parse_escape(next, end);
        ptrdiff_t size = *next == '\\' ? MIN(2, end - next) : 1;
        if (is_high_surrogate(unit) && is_low_surrogate(parse_escape(next + ESCAPE_LENGTH, end))) {
            size = (ptrdiff_t)2 * ESCAPE_LENGTH;
        } else if (is_high_surrogate(unit) || is_low_surrogate(unit) || (unit == 0 && is_key)) {
            buffer_append_text(repair->output, PLACEHOLDER_PREFIX);
            repair->has_placeholder = true;
            next += 2;
            size = HEX_DIGIT_COUNT;
        }
        buffer_append(repair->output, next, (size_t)size);
        next += size;
    }
}

static bool is_out_of_range(const char *number) {
    static const char max_integer[] = "9223372036854775807";
    const char *digits = number + (*number == '-');
    size_t digit_count = strspn(digits, "0123456789");
    if (!digits[digit_count]) {
        return digit_count > strlen(max_integer) ||
               (digit_count == strlen(max_integer) && strcmp(digits, max_integer) > 0);
    }
    char *end = nullptr;
    return isinf(strtod(number, &end)) && !*end;
}

static void append_number(struct buffer *output, const char *token, size_t length) {
    size_t start = output->length;
    buffer_append(output, token, length);
    if (is_out_of_range(buffer_text(output) + start)) {
        output->length = start;
        buffer_format(output, "\"%.*s\"", (int)length, token);
    }
}

static void repair_next_token(struct repair_state *repair) {
    const char *token = repair->text + repair->offset;
    repair->offset = json_find_token_end(repair->text, repair->length, repair->offset);
    const char *end = repair->text + repair->offset;
    repair->depth += *token == '{' || *token == '[';
    bool is_too_deep = repair->depth >= JSON_PARSER_MAX_DEPTH;
    repair->depth -= *token == '}' || *token == ']';
    if (is_too_deep) {
        if (repair->depth < JSON_PARSER_MAX_DEPTH) {
            buffer_append_text(repair->output, "\"" DEPTH_PLACEHOLDER "\"");
            repair->has_placeholder = true;
        }
    } else if (*token == '"') {
        append_string(repair, token, end);
    } else if (is_number_start(*token)) {
        append_number(repair->output, token, (size_t)(end - token));
    } else {
        buffer_append_byte(repair->output, *token);
    }
}

bool json_repair_text(struct buffer *output, const char *text, size_t length) {
    struct repair_state repair = {.text = text, .length = length, .output = output};
    while (repair.offset < length) {
        repair_next_token(&repair);
    }
    return repair.has_placeholder;
}

size_t json_find_original_offset(const char *text, size_t length, size_t repaired_offset) {
    struct buffer output = {};
    struct repair_state repair = {.text = text, .length = length, .output = &output};
    while (repair.offset < length && output.length < repaired_offset) {
        repair_next_token(&repair);
    }
    size_t excess = output.length - MIN(output.length, repaired_offset);
    buffer_free(&output);
    return repair.offset - MIN(repair.offset, excess);
}

// Rewrites `text` in place, since both replacements are shorter than a placeholder.
static bool rewrite_placeholders(struct buffer *text, bool restores_escapes) {
    char *output = buffer_text(text);
    const char *end = output + text->length;
    for (const char *next = output; next < end;) {
        if (end - next < PLACEHOLDER_LENGTH ||
            memcmp(next, PLACEHOLDER_PREFIX, PREFIX_LENGTH) != 0 ||
            parse_code_unit(next + PREFIX_LENGTH) < 0) {
            *output++ = *next++;
        } else if (restores_escapes) {
            output = mempcpy(output, "\\u", 2);
            next += PREFIX_LENGTH;
        } else {
            output = mempcpy(output, "\uFFFD", strlen("\uFFFD"));
            next += PLACEHOLDER_LENGTH;
        }
    }
    buffer_end_at(text, output);
    return output != end;
}

bool json_replace_placeholders(struct buffer *text) {
    return rewrite_placeholders(text, false);
}

void json_restore_escapes(struct buffer *text) {
    rewrite_placeholders(text, true);
}

bool json_has_depth_placeholder(const struct buffer *text) {
    return text->length && memmem(text->data, text->length, DEPTH_PLACEHOLDER, PLACEHOLDER_LENGTH);
}
