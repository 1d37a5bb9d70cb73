#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/gzip.h"
#include "base/memory.h"
#include "ingest/input/packet_splitter.h"

#include <cmocka.h>

static const char valid_packet[] =
    "{\"world\":\"ru\",\"mode\":\"raid\",\"started_at\":1715763600,\"ended_at\":1715763600,"
    "\"place\":\"} \\\"{ \\\\\",\"fighters\":[{\"deck\":[\"[\"]},{\"guild\":{\"id\":1}}]}";

// `expected` has "LINE:TEXT|" for each packet, with "!" as the TEXT of a rejection.
static void assert_split(const char *input, const char *expected) {
    int file = memfd_create("input", 0);
    assert_int_equal(pwrite(file, input, strlen(input), 0), strlen(input));
    struct packet_splitter *splitter = packet_splitter_create(file);
    struct buffer actual = {};
    struct packet_text text;
    struct error error;
    while (packet_splitter_next(splitter, &text, &error) == INPUT_PACKET) {
        buffer_format(&actual, "%d:%.*s|", (int)text.line, text.rejection ? 1 : (int)text.length,
                      text.rejection ? "!" : text.text);
    }
    assert_string_equal(buffer_text(&actual), expected);
    buffer_free(&actual);
    packet_splitter_free(splitter);
    close(file);
}

static void test_packets_are_split_in_every_layout(void **) {
    static const char *const cases[][2] = {
        {" \n\r\n", ""},
        {"[ ]", ""},
        {"\xef\xbb\xbf{a}\r\n\r\n\xef\xbb\xbf{b}", "1:{a}|3:{b}|"},
        {"{a}{b} {c},\n{d}", "1:{a}|1:{b}|1:{c}|2:{d}|"},
        {"[{a}, 7,\"x,y\",[1],\n {b}]\n[{c}]", "1:{a}|1:7|1:\"x,y\"|1:[1]|2:{b}|3:{c}|"},
        {"{\n a: [\n{b}\n]\n}\n{c}", "1:{\n a: [\n{b}\n]\n}|6:{c}|"},
        // A malformed packet does not affect the others.
        {"{a}\n[1,2]\nno, not JSON\n}\n{b}", "1:{a}|2:[1,2]|3:no, not JSON|4:}|5:{b}|"},
        {"{a:[\n{b}\n{c}", "1:{a:[|2:{b}|3:{c}|"},
        {"{\n{b}\n", "1:{\n|2:{b}|"},
        {"{a}, \"b\": 1}\n{c}", "1:{a}, \"b\": 1}|2:{c}|"},
        {"[\n {\n  \"a: {}\n },\n {\n }\n]", "2:{\n  \"a: {}\n },\n |5:{\n }|"},
        {"[{a},\n{b},", "1:{a}|2:{b}|2:!|"},
        {"[{a},{b", "1:{a}|1:{b|"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_split(cases[i][0], cases[i][1]);
    }
}

// `expected` has "+" for each valid packet and "-" for each rejected one.
static void assert_body(struct buffer *body, enum input_status status, const char *expected) {
    struct packet_list list;
    struct error error;
    assert_int_equal(
        parse_request_body(body->data, body->length, &(struct packet_options){}, &list, &error),
        status);
    struct buffer statuses = {};
    for (size_t i = 0; i < list.count; i++) {
        buffer_append_byte(&statuses, list.packets[i]->status == PACKET_PENDING ? '+' : '-');
    }
    assert_string_equal(buffer_text(&statuses), expected);
    buffer_free(&statuses);
    packet_list_free(&list);
    buffer_free(body);
}

static void append_repeated(struct buffer *buffer, char byte, size_t count) {
    memset(buffer_reserve(buffer, count), byte, count);
    buffer->length += count;
}

static void test_truncated_line_does_not_affect_other_lines(void **) {
    for (int length = 1; length < (int)strlen(valid_packet); length++) {
        struct buffer body = {};
        buffer_format(&body, "%.*s\n%s\n%.*s\n%.*s\n%s", length, valid_packet, valid_packet, length,
                      valid_packet, length, valid_packet, valid_packet);
        assert_body(&body, INPUT_END, "-+--+");
    }
}

static void test_packet_limit_is_4_mib(void **) {
    static const char *const layouts[][3] = {{"", "\n", ""}, {"[", ",", "]"}};
    static const size_t sizes[] = {PACKET_SIZE_LIMIT, PACKET_SIZE_LIMIT + 1, 2 * PACKET_SIZE_LIMIT};
    for (size_t i = 0; i < COUNT_OF(layouts) * COUNT_OF(sizes); i++) {
        const char *const *layout = layouts[i % 2];
        struct buffer body = {};
        buffer_format(&body, "%s{\"pad\":\"", layout[0]);
        append_repeated(&body, '}', sizes[i / 2] - strlen(valid_packet) - strlen("\"pad\":\"\","));
        buffer_format(&body, "\",%s%s%s%s", valid_packet + 1, layout[1], valid_packet, layout[2]);
        assert_body(&body, INPUT_END, i / 2 ? "-+" : "++");
    }
}

static void test_body_limit_is_5000_packets(void **) {
    struct buffer statuses = {};
    append_repeated(&statuses, '-', BODY_PACKET_LIMIT);
    for (size_t extra = 0; extra <= 1; extra++) {
        struct buffer body = {};
        for (size_t i = 0; i < BODY_PACKET_LIMIT + extra; i++) {
            buffer_append_text(&body, "{}\n");
        }
        assert_body(&body, extra ? INPUT_TOO_LARGE : INPUT_END,
                    extra ? "" : buffer_text(&statuses));
    }
    buffer_free(&statuses);
}

static void test_decompressed_body_limit_is_64_mib(void **) {
    struct buffer spaces = {};
    append_repeated(&spaces, ' ', BODY_SIZE_LIMIT / 64);
    struct buffer member = {};
    gzip_compress(&member, spaces.data, spaces.length);
    for (size_t extra = 0; extra <= 1; extra++) {
        struct buffer body = {};
        for (int i = 0; i < 63; i++) {
            buffer_append(&body, member.data, member.length);
        }
        gzip_compress(&body, spaces.data, spaces.length - strlen(valid_packet) + extra);
        gzip_compress(&body, valid_packet, strlen(valid_packet));
        assert_body(&body, extra ? INPUT_TOO_LARGE : INPUT_END, extra ? "" : "+");
    }
    buffer_free(&member);
    buffer_free(&spaces);
}

static void test_truncated_or_corrupt_gzip_is_unreadable(void **) {
    struct buffer compressed = {};
    gzip_compress(&compressed, valid_packet, strlen(valid_packet));
    for (size_t length = 2; length < compressed.length; length++) {
        struct buffer body = {};
        buffer_append(&body, compressed.data, length);
        assert_body(&body, INPUT_UNREADABLE, "");
    }
    compressed.data[compressed.length - 6] ^= 1; // in the checksum
    assert_body(&compressed, INPUT_UNREADABLE, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_packets_are_split_in_every_layout),
        cmocka_unit_test(test_truncated_line_does_not_affect_other_lines),
        cmocka_unit_test(test_packet_limit_is_4_mib),
        cmocka_unit_test(test_body_limit_is_5000_packets),
        cmocka_unit_test(test_decompressed_body_limit_is_64_mib),
        cmocka_unit_test(test_truncated_or_corrupt_gzip_is_unreadable),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
