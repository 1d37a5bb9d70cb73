// URL decoding for code that may not include libmicrohttpd. Thread-safe.
#pragma once

#include <stddef.h>

// Decodes %XX escapes in place, and leaves '+' and invalid escapes unchanged. Returns the decoded
// length, which exceeds strlen(text) if there was a %00.
size_t url_unescape(char *text);
