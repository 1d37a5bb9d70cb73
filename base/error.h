// An error message for the user or operator. The caller allocates the struct.
#pragma once

struct error {
    char message[512];
};

// Sets the message, truncated at a UTF-8 character boundary. Always returns false, to allow `return
// set_error(error, …);`. `error->message` may be one of the arguments.
[[gnu::format(printf, 2, 3)]]
bool set_error(struct error *error, const char *format, ...);
