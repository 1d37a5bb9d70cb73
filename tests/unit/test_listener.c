// Connection timeouts. The system tests do not cover them, because a daemon's is 75 seconds.
#include <assert.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>
#include <poll.h>
#include <unistd.h>

#include "base/counters.h"
#include "server/http/listener.h"

enum {
    TEST_TIMEOUT_MS = 60000,
    LARGE_BODY_BYTES = 16 << 20,
};

static char directory[] = "/tmp/chronicles-test-XXXXXX";
static struct listen_address address;
static struct listener *listener;

static void send_large_body(struct exchange *exchange, void *) {
    static char body[LARGE_BODY_BYTES];
    exchange_send(exchange, 200, nullptr, body, sizeof body);
}

static int start_listener(void **) {
    char text[64];
    struct error error;
    snprintf(text, sizeof text, "unix:%s/socket", mkdtemp(directory));
    address_parse_listen(text, &address, &error);
    listener = listener_start(&(struct listener_options){.name = "test",
                                                         .address = &address,
                                                         .threads = 1,
                                                         .max_connections = 16,
                                                         .body_limit = LARGE_BODY_BYTES,
                                                         .timeout_ms = 100,
                                                         .respond = send_large_body},
                              &error);
    return !listener;
}

static int stop_listener(void **) {
    listener_stop(listener);
    return rmdir(directory);
}

// Sends `text`, then a byte every 50 ms if `keeps_sending`. Reads nothing until the listener closes
// the connection.
static void assert_times_out(const char *text, bool keeps_sending) {
    int64_t before = counter_get(COUNTER_CONNECTIONS_TIMED_OUT);
    struct pollfd client = {.fd = socket(AF_UNIX, SOCK_STREAM, 0)};
    assert(client.fd >= 0);
    assert_int_equal(connect(client.fd, (struct sockaddr *)&address.socket, address.length), 0);
    send(client.fd, text, strlen(text), MSG_NOSIGNAL);
    for (int waited_ms = 0; poll(&client, 1, 50) == 0; waited_ms += 50) {
        assert_true(waited_ms < TEST_TIMEOUT_MS);
        send(client.fd, "a", keeps_sending, MSG_NOSIGNAL);
    }
    assert_int_equal(counter_get(COUNTER_CONNECTIONS_TIMED_OUT), before + 1);
    close(client.fd);
}

static void test_connection_closes_after_timeout_in_each_request_phase(void **) {
    assert_times_out("", false);
    assert_times_out("GET /", true);
    assert_times_out("GET / HTTP/1.1\r\nName: ", true);
    assert_times_out("POST / HTTP/1.1\r\nContent-Length: 100000\r\n\r\n", true);
    assert_times_out("GET / HTTP/1.1\r\n\r\n", false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_connection_closes_after_timeout_in_each_request_phase)};
    return cmocka_run_group_tests(tests, start_listener, stop_listener);
}
