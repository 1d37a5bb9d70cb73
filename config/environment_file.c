#include "config/environment_file.h"

#include <ctype.h>

static bool is_line_end(int byte) {
    return byte == EOF || byte == '\n' || byte == '\r';
}

// Skips blank lines, comments and lines without "=".
static bool read_name(FILE *file, struct buffer *name) {
    name->length = 0;
    bool is_comment = false;
    for (int byte; (byte = getc(file)) != EOF;) {
        if (is_line_end(byte)) {
            name->length = 0;
            is_comment = false;
        } else if (is_comment || (name->length == 0 && (byte == '#' || byte == ';'))) {
            is_comment = true;
        } else if (byte == '=') {
            return true;
        } else if (!isspace(byte)) {
            buffer_append_byte(name, (char)byte);
        }
    }
    return false;
}

// Reads up to the closing `quote`. Only double quotes have escapes, the same as in a POSIX shell.
static void read_quoted(FILE *file, int quote, struct buffer *value) {
    for (int byte; (byte = getc(file)) != EOF && byte != quote;) {
        if (byte == '\\' && quote == '"') {
            byte = getc(file);
            if (byte == EOF) {
                return;
            }
            if (byte == '\n') {
                continue;
            }
            if (!strchr("\"\\`$", byte)) {
                buffer_append_byte(value, '\\');
            }
        }
        buffer_append_byte(value, (char)byte);
    }
}

// Reads from `byte` to the end of the line. Quotes are literal; trailing whitespace is removed.
static void read_unquoted(FILE *file, int byte, struct buffer *value) {
    size_t trimmed_length = value->length;
    for (; !is_line_end(byte); byte = getc(file)) {
        bool is_escaped = byte == '\\';
        byte = is_escaped ? getc(file) : byte;
        if (byte == EOF) {
            break;
        }
        if (!is_line_end(byte)) {
            buffer_append_byte(value, (char)byte);
        }
        trimmed_length = is_escaped || !isspace(byte) ? value->length : trimmed_length;
    }
    value->length = trimmed_length;
}

bool environment_file_read_variable(FILE *file, struct buffer *name, struct buffer *value) {
    if (!read_name(file, name)) {
        return false;
    }
    value->length = 0;
    while (!feof(file) && !ferror(file)) {
        int byte = getc(file);
        if (byte == '"' || byte == '\'') {
            read_quoted(file, byte, value);
        } else if (byte != ' ' && byte != '\t') {
            read_unquoted(file, byte, value);
            break;
        }
    }
    return true;
}
