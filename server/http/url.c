#include "server/http/url.h"

#include <microhttpd.h>

size_t url_unescape(char *text) {
    return MHD_http_unescape(text);
}
