// A cursor is Base64url. Each decoded part is its type byte, its text and a NUL.
#include "handlers/request/cursor.h"

#include <openssl/evp.h>

#include "base/text.h"
#include "base/timestamp.h"

static void replace_characters(char *text, size_t length, const char from[2], const char to[2]) {
    for (size_t i = 0; i < length; i++) {
        const char *found = memchr(from, text[i], 2);
        if (found) {
            text[i] = to[found - from];
        }
    }
}

void cursor_encode(struct buffer *output, const struct cursor_part *parts,
                   const struct value *key) {
    struct buffer decoded = {};
    for (const struct cursor_part *part = parts; part->type; part++) {
        struct value value = *key++;
        buffer_append_byte(&decoded, part->type);
        if (part->type == CURSOR_TEXT) {
            buffer_append(&decoded, value.data, value.length);
        } else {
            buffer_append_integer(&decoded, part->type == CURSOR_TIME ? value_get_time(value)
                                                                      : value_get_integer(value));
        }
        buffer_append_byte(&decoded, '\0');
    }
    // Pad with NULs to a multiple of 3 bytes, so that the Base64 has no "=".
    buffer_append(&decoded, "\0\0", (3 - decoded.length % 3) % 3);

    char *end = buffer_reserve(output, decoded.length / 3 * 4);
    size_t length = (size_t)EVP_EncodeBlock((unsigned char *)end, (unsigned char *)decoded.data,
                                            (int)decoded.length);
    replace_characters(end, length, "+/", "-_");
    output->length += length;
    buffer_free(&decoded);
}

static bool parse_part(const struct cursor_part *part, const char *text,
                       struct argument *argument) {
    if (part->type == CURSOR_TEXT) {
        *argument = TEXT_ARGUMENT(part->argument_name, text);
        return text_count_characters(text, strlen(text)) >= 0;
    }
    int64_t number = 0;
    if (part->type == CURSOR_TIME) {
        bool is_valid = text_parse_integer(text, 0, TIMESTAMP_LATEST, &number);
        *argument = TIME_ARGUMENT(part->argument_name, number);
        return is_valid;
    }
    bool is_negative = *text == '-';
    bool is_valid = text_parse_integer(text + is_negative, 0, INT64_MAX, &number);
    *argument = INTEGER_ARGUMENT(part->argument_name, is_valid && is_negative ? -number : number);
    return is_valid;
}

bool cursor_decode(const char *text, const struct cursor_part *parts, struct buffer *decoded,
                   struct argument *arguments) {
    if (!text) {
        for (; parts->type; parts++) {
            *arguments++ = NULL_ARGUMENT(parts->argument_name);
        }
        return true;
    }
    struct buffer encoded = {};
    buffer_append_text(&encoded, text);
    replace_characters(encoded.data, encoded.length, "-_", "+/");
    int length = EVP_DecodeBlock((unsigned char *)buffer_reserve(decoded, encoded.length),
                                 (unsigned char *)buffer_text(&encoded), (int)encoded.length);
    decoded->length = length > 0 ? (size_t)length : 0;
    buffer_free(&encoded);

    const char *next = buffer_text(decoded);
    const char *end = next + decoded->length;
    while (parts->type && next < end && *next == parts->type &&
           parse_part(parts, next + 1, arguments++)) {
        next += strlen(next) + 1;
        parts++;
    }
    return !parts->type && next <= end && !*next;
}
