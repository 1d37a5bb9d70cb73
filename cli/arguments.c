#include "cli/arguments.h"

#include "base/text.h"
#include "cli/command.h"

bool arguments_check_text(const char *name, const char *text, ptrdiff_t max_length) {
    ptrdiff_t count = text_count_characters(text, strlen(text));
    bool valid = count >= 1 && count <= max_length;
    if (!valid) {
        command_fail(EXIT_USAGE, "%s must be 1 to %td characters of UTF-8", name, max_length);
    }
    return valid;
}

bool arguments_read_code(struct buffer *code, const char *name, const char *text) {
    if (text_count_characters(text, strlen(text)) > 0) {
        text_append_code(code, text, strlen(text));
    }
    return arguments_check_text(name, buffer_text(code), TEXT_CODE_LIMIT);
}
