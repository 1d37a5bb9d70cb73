#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"
#include "ingest/packet/details_extras.h"
#include "ingest/packet/fight_digest.h"
#include "ingest/packet/packet.h"
#include "ingest/writer/merge.h"

// `fields` follow the required ones in the packet's JSON object.
static struct packet *parse_report(const char *fields) {
    struct buffer json = {};
    buffer_format(&json,
                  "{\"world\":\"ru\",\"mode\":\"raid\",\"started_at\":1700000000,"
                  "\"ended_at\":1700000060,%s}",
                  fields);
    struct packet *packet = packet_parse(
        json.data, json.length, &(struct packet_options){.details_extra = "a,b,c,d,e,f,g"});
    buffer_free(&json);
    assert_int_equal(packet->status, PACKET_PENDING);
    return packet;
}

static void test_primary_report_follows_priority_order(void **) {
    static const char *const lowest_first[] = {
        "\"place\":\"0\",\"ending\":\"left\",\"fighters\":[{\"damage\":1}]",
        "\"place\":\"1\"",
        "\"place\":\"2\",\"details\":{\"a\":1}",
        "\"place\":\"3\",\"fighters\":[{\"damage\":0}]",
        "\"place\":\"4\",\"fighters\":[{},{}]",
        "\"place\":\"5\",\"fighters\":[{}],\"details\":{\"a\":1}",
        "\"place\":\"6\",\"fighters\":[{\"deaths\":1}]",
    };
    for (size_t i = 0; i < COUNT_OF(lowest_first); i++) {
        for (size_t j = 0; j < COUNT_OF(lowest_first); j++) {
            struct packet *stored = parse_report(lowest_first[i]);
            struct packet *arrived = parse_report(lowest_first[j]);
            struct merge_result merged =
                merge_reports(&stored->fight, &arrived->fight, &stored->memory);
            assert_ptr_equal(merged.fight.place, (j > i ? arrived : stored)->fight.place);
            buffer_free(&merged.conflicts);
            packet_free(stored);
            packet_free(arrived);
        }
    }
}

static void test_correction_keeps_id_start_and_unranked(void **) {
    struct fight stored = {.id = 7, .mode = "raid", .started_at = 50, .unranked = true};
    struct fight arrived = {.id = 8, .mode = "duel", .ended_at = 20, .revision = 1};
    struct fight fight = merge_reports(&stored, &arrived, nullptr).fight;
    assert_int_equal(fight.id, 7);
    assert_string_equal(fight.mode, "duel");
    assert_int_equal(fight.started_at, 50);
    assert_int_equal(fight.ended_at, 50);
    assert_true(fight.unranked);
}

static void assert_subset(const char *first, const char *second, bool expected) {
    struct packet *subset = parse_report(first), *superset = parse_report(second);
    assert_int_equal(details_are_subset(&subset->fight.details, &superset->fight.details),
                     expected);
    packet_free(subset);
    packet_free(superset);
}

static void test_details_without_some_extra_sections_are_a_subset(void **) {
    const char *all = "\"details\":{\"turns\":[{\"turn\":1}],\"a\":0.1,\"b\":0.30000000000000004}";
    assert_subset("\"details\":{\"turns\":[{\"turn\":1}]}", all, true);
    assert_subset("\"details\":{\"turns\":[{\"turn\":1}],\"a\":0.1}", all, true);
    assert_subset("\"details\":{\"turns\":[{\"turn\":1}],\"a\":0.2}", all, false);
    assert_subset("\"details\":{\"turns\":[{\"turn\":2}]}", all, false);
    assert_subset("\"details\":{}", "\"details\":{\"a\":1}", true);
    assert_subset("\"details\":{\"b\":2}", "\"details\":{\"a\":1,\"b\":2}", true);
    assert_subset("\"details\":{\"a\":1,\"b\":1,\"c\":1,\"e\":1,\"f\":1}",
                  "\"details\":{\"a\":1,\"b\":1,\"c\":1,\"d\":1,\"e\":1,\"f\":1}", true);
}

// The hash is stored, so a change to it would stop resends from being recognised.
static void test_report_hash_is_frozen(void **) {
    struct packet *packet = parse_report(
        "\"winner\":1,\"fighters\":[{\"hero_id\":\"a\",\"damage\":5,\"deck\":[\"abc\"]}]");
    assert_int_equal(compute_report_hash(&packet->fight), (int64_t)0xbe542dbb073d26ee);
    packet_free(packet);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_primary_report_follows_priority_order),
        cmocka_unit_test(test_correction_keeps_id_start_and_unranked),
        cmocka_unit_test(test_details_without_some_extra_sections_are_a_subset),
        cmocka_unit_test(test_report_hash_is_frozen),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
