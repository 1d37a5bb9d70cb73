// Parsing and formatting of timestamps, numbers, strings, metrics and problems.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/json_writer.h"
#include "base/memory.h"
#include "base/prometheus.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "server/http/problem.h"

static void check_and_free(struct buffer *buffer, const char *expected) {
    assert_string_equal(buffer_text(buffer), expected);
    buffer_free(buffer);
}

static void test_all_time_formats_parse_to_the_same_timestamp(void **) {
    static const char *const inputs[] = {
        "2026-10-24T09:15:34.5Z", "2026-10-24t09:15:34.500999z",  "2026-10-24 12:15:34.5+03",
        "1792833334.5",           "2026-10-24T03:45:34.50-05:30", "1792833334500",
    };
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        int64_t timestamp = 0;
        assert_true(timestamp_parse(inputs[i], &timestamp, &(struct error){}));
        char text[TIMESTAMP_SIZE];
        timestamp_format(timestamp, text);
        assert_string_equal(text, "2026-10-24T09:15:34.500Z");
    }
}

static void test_invalid_time_is_rejected(void **) {
    static const char *const invalid_inputs[] = {
        "2026-02-29T00:00:00Z", "2026-00-10T00:00:00Z",
        "2026-10-24T24:00:00Z", "2026-1-2T03:04:05Z",
        "2026-10-24T09:15:34",  "99999999999999999999",
        "2026-10-24",           "",
    };
    for (size_t i = 0; i < COUNT_OF(invalid_inputs); i++) {
        assert_false(timestamp_parse(invalid_inputs[i], &(int64_t){}, &(struct error){}));
    }
}

static void test_integers_keep_every_digit(void **) {
    static const int64_t values[] = {0, 9, 10, -1, -10, 999'999'999'999, INT64_MAX, INT64_MIN};
    struct buffer json = {};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        write_integer(&json, values[i]);
    }
    check_and_free(&json, "0,9,10,-1,-10,999999999999,9223372036854775807,-9223372036854775808");
}

static void test_hundredths_have_no_trailing_zeros(void **) {
    static const int64_t values[] = {0, 5, 50, 101, 1000, INT64_C(200000000000000001)};
    struct buffer json = {};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        write_hundredths(&json, values[i]);
    }
    check_and_free(&json, "0,0.05,0.5,1.01,10,2000000000000000.01");
}

static void test_string_escapes_control_characters_and_invalid_utf8(void **) {
    struct buffer json = {};
    write_text(&json, "Ё\"\\\n\x1b\xc2\x85\xe2\x80\xa8\xff😀");
    check_and_free(&json, "\"Ё\\\"\\\\\\u000a\\u001b\\u0085\\u2028\\ufffd😀\"");
}

static void test_codes_and_searches_ignore_case_in_any_script(void **) {
    struct buffer text = {};
    const char *code = "\u00a0 Ледяной ÐRAKE\t";
    text_append_code(&text, code, strlen(code));
    check_and_free(&text, "ледяной ðrake");
    const char *name = "ЁЖ Straße Е\u0308";
    text_append_folded(&text, name, strlen(name));
    check_and_free(&text, "еж strasse е");
}

static void test_histogram_has_escaped_labels_and_cumulative_buckets(void **) {
    struct prometheus_label labels[] = {{"name", "a\"\\\n"}, {}};
    struct prometheus_histogram histogram = {2, (double[]){0.5, INFINITY}, (int64_t[]){1, 2}, 4.25};
    struct buffer text = {};
    prometheus_write_histogram(&text, "m", labels, &histogram);
    check_and_free(&text, "m_bucket{name=\"a\\\"\\\\\\n\",le=\"0.5\"} 1\n"
                          "m_bucket{name=\"a\\\"\\\\\\n\",le=\"+Inf\"} 3\n"
                          "m_sum{name=\"a\\\"\\\\\\n\"} 4.250000\n"
                          "m_count{name=\"a\\\"\\\\\\n\"} 3\n");
}

// Titles come from libmicrohttpd, so an upgrade of it could change what clients receive.
static void test_problem_titles_are_the_rfc_9110_reason_phrases(void **) {
    static const struct {
        unsigned status;
        const char *title;
    } cases[] = {
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {410, "Gone"},
        {413, "Content Too Large"},
        {414, "URI Too Long"},
        {415, "Unsupported Media Type"},
        {422, "Unprocessable Content"},
        {429, "Too Many Requests"},
        {431, "Request Header Fields Too Large"},
        {500, "Internal Server Error"},
        {503, "Service Unavailable"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer expected = {};
        buffer_format(&expected,
                      "{\"type\":\"about:blank\",\"title\":\"%s\",\"status\":%u,\"detail\":\"x\"}",
                      cases[i].title, cases[i].status);
        struct buffer json = {};
        problem_write(&json, cases[i].status, "x", 1);
        check_and_free(&json, buffer_text(&expected));
        buffer_free(&expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_all_time_formats_parse_to_the_same_timestamp),
        cmocka_unit_test(test_invalid_time_is_rejected),
        cmocka_unit_test(test_integers_keep_every_digit),
        cmocka_unit_test(test_hundredths_have_no_trailing_zeros),
        cmocka_unit_test(test_string_escapes_control_characters_and_invalid_utf8),
        cmocka_unit_test(test_codes_and_searches_ignore_case_in_any_script),
        cmocka_unit_test(test_histogram_has_escaped_labels_and_cumulative_buckets),
        cmocka_unit_test(test_problem_titles_are_the_rfc_9110_reason_phrases),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
