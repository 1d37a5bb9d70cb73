// Accept, Accept-Encoding, If-None-Match and X-Forwarded-For.
#include "server/http/header_values.h"
#include "tests/fuzz/fuzz.h"

#define ETAG "W/\"0123456789abcdef\""
#define CLIENT "192.0.2.1"

// For any client-supplied value, the result is the address that the trusted proxy appended.
static void check_forwarded(const char *text) {
    struct network_list trusted;
    network_list_parse("10.0.0.0/8,::1", &trusted, &(struct error){});
    struct buffer line = {};
    buffer_format(&line, "%s, " CLIENT ", 10.0.0.1", text);
    struct forwarded_client forwarded_client = {};
    header_read_forwarded(text, &trusted, &forwarded_client);
    header_read_forwarded(buffer_text(&line), &trusted, &forwarded_client);
    char client[INET6_ADDRSTRLEN];
    address_format(&forwarded_client.client, client);
    assert(forwarded_client.has_client && strcmp(client, CLIENT) == 0);
    buffer_free(&line);
}

void fuzz(const char *text, size_t) {
    assert(!header_accepts_gzip(text) || strcasestr(text, "gzip") || strchr(text, '*'));
    assert(!header_accepts_html(text) || strcasestr(text, "text/html"));
    assert(!header_matches_etag(text, ETAG) || strstr(text, &ETAG[2]) || strchr(text, '*'));
    check_forwarded(text);
}
