#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool set_error(struct error *error, const char *format, ...) {
    char text[sizeof error->message + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    size_t length = strnlen(text, sizeof error->message - 1);
    while (length > 0 && (text[length] & 0xc0) == 0x80) {
        length--;
    }
    memcpy(error->message, text, length);
    error->message[length] = '\0';
    return false;
}
