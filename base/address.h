// Listen addresses and lists of client networks. Plain values; thread-safe.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "base/error.h"

struct listen_address {
    struct sockaddr_storage socket;
    socklen_t length; // 0 when the listener is off
};

// Parses host:port, [::1]:port or unix:PATH. The caller prefixes an error with the setting's name.
bool address_parse_listen(const char *text, struct listen_address *address, struct error *error);

// IPv4 addresses are mapped into IPv6, so that one comparison handles both families.
bool address_parse(const char *text, size_t length, struct in6_addr *address);
// Writes a mapped IPv4 address as IPv4. Returns `text`.
const char *address_format(const struct in6_addr *address, char text[INET6_ADDRSTRLEN]);
// Returns false for a Unix socket.
bool address_from_socket(const struct sockaddr *socket, struct in6_addr *address);

enum {
    NETWORK_LIST_LIMIT = 64
};

struct network_list {
    struct {
        struct in6_addr address;
        unsigned prefix_bits;
    } networks[NETWORK_LIST_LIMIT];
    size_t count;
    bool has_unix_sockets;
};

// Parses comma-separated CIDRs, single addresses, "unix" or "none".
bool network_list_parse(const char *text, struct network_list *list, struct error *error);
bool network_list_contains(const struct network_list *list, const struct in6_addr *address);
