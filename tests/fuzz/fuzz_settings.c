// Fuzzes settings: NAME=VALUE or --flag=VALUE arguments, separated by semicolons.
#include <netdb.h>

#include "config/settings.h"
#include "tests/fuzz/fuzz.h"

// The linker substitutes this for getaddrinfo, so that fuzzed host names never reach DNS.
int wrap_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                     struct addrinfo **addresses) __asm__("__wrap_getaddrinfo");
int real_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                     struct addrinfo **addresses) __asm__("__real_getaddrinfo");

int wrap_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                     struct addrinfo **addresses) {
    struct addrinfo numeric = *hints;
    numeric.ai_flags |= AI_NUMERICHOST;
    return real_getaddrinfo(host, port, &numeric, addresses);
}

static bool read_settings(struct settings *settings, char **arguments, struct error *error) {
    bool is_valid = settings_read_environment(settings, arguments, error);
    for (; is_valid && *arguments; arguments++) {
        if (strncmp(*arguments, "--", 2) == 0) {
            char *value = *arguments;
            const char *flag = strsep(&value, "=");
            is_valid = settings_read_flag(settings, flag, value, error);
        }
    }
    return is_valid && settings_finish(settings, error);
}

void fuzz(const char *text, size_t length) {
    if (strcasestr(text, "file")) {
        return; // a *_FILE setting would open an arbitrary path
    }
    char *copy = memory_copy(text, length);
    char *rest = copy;
    char *arguments[16] = {};
    for (size_t i = 0; i + 1 < COUNT_OF(arguments); i++) {
        arguments[i] = strsep(&rest, ";");
    }
    struct settings settings;
    struct error error = {""};
    if (read_settings(&settings, arguments, &error)) {
        assert(settings.threads > 0 && settings.cache_mb > 0 && settings.rate_burst > 0);
        assert(settings.database_connections > 0 && settings.listen.length > 0);
    } else {
        assert(*error.message);
    }
    settings_free(&settings);
    free(copy);
}
