// The least that an HTTP server can do: answer each read with the bytes of a file. It parses
// nothing, so it suits only a client that sends one small request at a time.
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    REPLY_LIMIT = 1 << 16,
    REQUEST_LIMIT = 4096,
    EVENT_LIMIT = 128,
};

static int checked(long result, const char *action) {
    if (result < 0) {
        err(1, "%s", action);
    }
    return (int)result;
}

static int listen_on(uint16_t port) {
    int on = 1;
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int listener = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
    checked(setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
    checked(bind(listener, (struct sockaddr *)&address, sizeof address), "bind");
    checked(listen(listener, SOMAXCONN), "listen");
    return listener;
}

static void watch(int poller, int descriptor) {
    struct epoll_event event = {EPOLLIN, {.fd = descriptor}};
    checked(epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &event), "epoll_ctl");
}

int main(int count, char **arguments) {
    if (count != 3) {
        errx(2, "usage: floor PORT REPLY_FILE");
    }
    static char response[REPLY_LIMIT];
    int file = checked(open(arguments[2], O_RDONLY), arguments[2]);
    int length = checked(read(file, response, sizeof response), "read");
    int listener = listen_on((uint16_t)strtoul(arguments[1], nullptr, 10));
    int poller = checked(epoll_create1(0), "epoll_create1");
    watch(poller, listener);
    for (;;) {
        struct epoll_event events[EVENT_LIMIT];
        int ready = epoll_wait(poller, events, EVENT_LIMIT, -1);
        for (int i = 0; i < ready; i++) {
            char request[REQUEST_LIMIT];
            int descriptor = events[i].data.fd;
            if (descriptor == listener) {
                watch(poller, checked(accept(listener, nullptr, nullptr), "accept"));
            } else if (recv(descriptor, request, sizeof request, 0) <= 0 ||
                       send(descriptor, response, (size_t)length, MSG_NOSIGNAL) != length) {
                close(descriptor);
            }
        }
    }
}
