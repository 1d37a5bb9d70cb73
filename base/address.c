#include "base/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "base/memory.h"
#include "base/text.h"

static bool parse_socket_path(const char *path, struct listen_address *address,
                              struct error *error) {
    struct sockaddr_un *local = (struct sockaddr_un *)&address->socket;
    size_t length = strlen(path);
    if (length == 0 || length >= sizeof local->sun_path) {
        return set_error(error, "needs a socket path of 1 to %zu bytes",
                         sizeof local->sun_path - 1);
    }
    local->sun_family = AF_UNIX;
    memcpy(local->sun_path, path, length + 1);
    address->length = sizeof *local;
    return true;
}

bool address_parse_listen(const char *text, struct listen_address *address, struct error *error) {
    *address = (struct listen_address){};
    if (strncmp(text, "unix:", strlen("unix:")) == 0) {
        return parse_socket_path(text + strlen("unix:"), address, error);
    }
    const char *colon = strrchr(text, ':');
    int64_t port = 0;
    if (!colon || colon == text || !text_parse_integer(colon + 1, 0, UINT16_MAX, &port)) {
        return set_error(error, "must be host:port, [::1]:port or unix:PATH");
    }
    bool is_bracketed = text[0] == '[' && colon[-1] == ']';
    char *host = memory_copy(text + is_bracketed, (size_t)(colon - text) - (is_bracketed ? 2 : 0));
    struct addrinfo hints = {.ai_family = is_bracketed ? AF_INET6 : AF_INET,
                             .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = nullptr;
    int status = getaddrinfo(host, colon + 1, &hints, &found);
    free(host);
    if (status) {
        return set_error(error, "names a host that cannot be found (%s)", gai_strerror(status));
    }
    memcpy(&address->socket, found->ai_addr, found->ai_addrlen);
    address->length = found->ai_addrlen;
    freeaddrinfo(found);
    return true;
}

static struct in6_addr map_ipv4(struct in_addr ipv4) {
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(address.s6_addr + 12, &ipv4, sizeof ipv4);
    return address;
}

bool address_parse(const char *text, size_t length, struct in6_addr *address) {
    char copy[INET6_ADDRSTRLEN];
    if (length >= sizeof copy) {
        return false;
    }
    memcpy(copy, text, length);
    copy[length] = '\0';
    struct in_addr ipv4;
    if (inet_pton(AF_INET, copy, &ipv4) == 1) {
        *address = map_ipv4(ipv4);
        return true;
    }
    return inet_pton(AF_INET6, copy, address) == 1;
}

const char *address_format(const struct in6_addr *address, char text[INET6_ADDRSTRLEN]) {
    return IN6_IS_ADDR_V4MAPPED(address)
               ? inet_ntop(AF_INET, address->s6_addr + 12, text, INET6_ADDRSTRLEN)
               : inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}

bool address_from_socket(const struct sockaddr *socket, struct in6_addr *address) {
    if (socket->sa_family == AF_INET) {
        *address = map_ipv4(((const struct sockaddr_in *)socket)->sin_addr);
    } else if (socket->sa_family == AF_INET6) {
        *address = ((const struct sockaddr_in6 *)socket)->sin6_addr;
    } else {
        return false;
    }
    return true;
}

static bool add_network(struct network_list *list, const char *text, struct error *error) {
    if (list->count == NETWORK_LIST_LIMIT) {
        return set_error(error, "holds more than %d networks", NETWORK_LIST_LIMIT);
    }
    size_t length = strcspn(text, "/");
    int64_t width = strchr(text, ':') ? 128 : 32;
    int64_t bits = width;
    if (!address_parse(text, length, &list->networks[list->count].address) ||
        (text[length] && !text_parse_integer(text + length + 1, 0, width, &bits))) {
        return set_error(error, "holds \"%s\", which is not a network such as 10.0.0.0/8", text);
    }
    list->networks[list->count++].prefix_bits = (unsigned)(bits + 128 - width);
    return true;
}

bool network_list_parse(const char *text, struct network_list *list, struct error *error) {
    *list = (struct network_list){};
    char *copy = memory_copy(text, strlen(text));
    char *rest = nullptr;
    bool is_valid = true;
    for (char *item = strtok_r(copy, ", ", &rest); item && is_valid;
         item = strtok_r(nullptr, ", ", &rest)) {
        if (strcmp(item, "unix") == 0) {
            list->has_unix_sockets = true;
        } else if (strcmp(item, "none") != 0) {
            is_valid = add_network(list, item, error);
        }
    }
    free(copy);
    return is_valid;
}

bool network_list_contains(const struct network_list *list, const struct in6_addr *address) {
    for (size_t i = 0; i < list->count; i++) {
        const uint8_t *network = list->networks[i].address.s6_addr;
        unsigned bytes = list->networks[i].prefix_bits / 8;
        unsigned bits = list->networks[i].prefix_bits % 8;
        if (memcmp(network, address->s6_addr, bytes) == 0 &&
            (bits == 0 || (network[bytes] ^ address->s6_addr[bytes]) >> (8 - bits) == 0)) {
            return true;
        }
    }
    return false;
}
