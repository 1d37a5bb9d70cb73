#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "base/gzip.h"
#include "base/memory.h"
#include "ingest/packet/packet.h"

constexpr int64_t MAY_15 = 1'715'763'600'000;

static const struct packet_options import_options = {.imported = true};

// Appends `fields` to those of a valid packet, which they override. ' stands for ".
static struct packet *parse_fields(const char *fields, const struct packet_options *options) {
    struct buffer text = {};
    buffer_format(&text, "{'world':'ru','mode':'raid','started_at':1715763600,%s,%s}",
                  "'ended_at':1715767200", fields);
    for (char *quote = buffer_text(&text); (quote = strchr(quote, '\''));) {
        *quote = '"';
    }
    struct packet *packet = packet_parse(text.data, text.length, options);
    buffer_free(&text);
    return packet;
}

static struct packet *parse_valid_fields(const char *fields) {
    struct packet *packet = parse_fields(fields, &import_options);
    assert_string_equal(packet->error ? packet->error : "", "");
    return packet;
}

static void assert_rejected(const char *fields, const char *error) {
    struct packet *packet = parse_fields(fields, &import_options);
    assert_int_equal(packet->status, PACKET_REJECTED);
    if (strncmp(packet->error, error, strlen(error)) != 0) {
        fail_msg("%.200s gave \"%s\"", fields, packet->error);
    }
    packet_free(packet);
}

static void test_errors_name_the_field_and_the_cause(void **) {
    static const char *const cases[][2] = {
        {"'world':null", "world is required"},
        {"'mode':'  '", "mode is required"},
        {"'started_at':''", "started_at is required"},
        {"'ended_at':{}", "ended_at is required"},
        {"'world':'мир'", "world must be 1 to 32"},
        {"'world':'a23456789012345678901234567890123'", "world must be 1 to 32"},
        {"'ending':'fled'", "ending must be finished or left"},
        {"'started_at':'2024-05-15T09:00:00'", "started_at has no UTC offset"},
        {"'started_at':'2024-02-30T09:00:00Z'", "started_at is not a time"},
        {"'started_at':true", "started_at is not a time"},
        {"'started_at':'1999-12-31T23:59:59.999Z'", "started_at is before the year 2000"},
        {"'ended_at':'2999-01-01T00:00:00Z'", "ended_at is over a day ahead"},
        {"'ended_at':1715763539.999", "ended_at is before started_at"},
        {"'turns':-1", "turns must be a number from 0 to 10^15"},
        {"'turns':-0.2", "turns must be a number"},
        {"'turns':1000000000000001", "turns must be a number"},
        {"'turns':'1000000000000000.5'", "turns must be a number"},
        {"'turns':99999999999999999999999", "turns must be a number"},
        {"'turns':1e300", "turns must be a number"},
        {"'turns':'1,5'", "turns must be a number"},
        {"'turns':'12\\u0000'", "turns must be a number"},
        {"'winner':true", "winner must be a number"},
        {"'place':'a\\u0000b'", "place holds a NUL"},
        {"'engine_version':1.10", "engine_version must be text or an integer"},
        {"'opponent':'dragon'", "opponent must be an object"},
        {"'opponent':{'name':'Dragon'}", "opponent has a name but no id"},
        {"'fighters':{'hero_id':1}", "fighters must be a list"},
        {"'fighters':[{},7]", "fighters[1] must be an object"},
        {"'fighters':[{'role':'bard'}]", "fighters[0].role must be damage, healer or tank"},
        {"'fighters':[{},{'guild':{'id':[1]}}]", "fighters[1].guild.id must be text"},
        {"'fighters':[{'deck':['a',{'b':1}]}]", "fighters[0].deck[1] must be text"},
        {"'fighters':[{'hero_id':7},{},{'hero_id':'7'}]", "fighters[2] has the hero_id of"},
        {"'details':[1]", "details must be an object"},
        {"'details':{'turns':[{},{'damage':'x'}]}", "details.turns[1].damage must be a number"},
        {"'details':{'enemies':[{'boss':1}]}", "details.enemies[0].boss must be true or false"},
        {"'id':0", "id must be an integer from 1"},
        {"'id':9223372036854775808", "id must be an integer from 1"},
        {"'place':'\xff'", "the packet is not UTF-8"},
        {"'key':'\\ud800'", "key holds a lone surrogate"},
        {"'fighters':[{'hero_id':'a\\udc00'}]", "fighters[0].hero_id holds a lone surrogate"},
        {"'fighters':[{'class':'a\\uD83D'}]", "fighters[0].class holds a lone surrogate"},
        {"'fighters':[{'team':0}]", "fighters[0].team must be 1 or more"},
        {"'id':1,'key':'k','fighters':[{'team':'0.4'}]", "fighters[0].team must be 1 or more"},
        {"'fighters':[{'gear':['a','b\\nc']}]", "fighters[0].gear[1] holds a line feed"},
        {"'fighters':[{'level':-1}]", "fighters[0].level must be a number"},
        {"'fighters':[{'damage':'-3x'}]", "fighters[0].damage must be a number"},
        {"'fighters':[{'damage':1e999}]", "fighters[0].damage must be a number"},
        {"'a':'\\ud800','turns':NaN",
         "the packet is not JSON: invalid token, at byte 98, in or after the field \"turns\""},
        {"'turns':NaN",
         "the packet is not JSON: invalid token, at byte 85, in or after the field \"turns\""},
        {"\n'mail':secret", "the packet is not JSON: invalid token, on its line 2, in or after"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_rejected(cases[i][0], cases[i][1]);
    }
}

static void test_limits_count_characters_and_items(void **) {
    static const struct {
        const char *start, *item, *end;
        int limit;
        const char *error;
    } cases[] = {
        {"'key':'", "😀", "'", 256, "key is longer than 256 characters"},
        {"'place':'", "я", "'", 128, "place is longer than 128 characters"},
        {"'difficulty':' ", "Я", " '", 64, "difficulty is longer than 64 characters"},
        {"'fighters':[{'hero_id':'", "я", "'}]", 64, "fighters[0].hero_id is longer than 64"},
        {"'fighters':[{'name':'", "a", "'}]", 128, "fighters[0].name is longer than 128"},
        {"'fighters':[", "{},", "{}]", 199, "fighters has 201 items: the limit is 200"},
        {"'other':[", "[],", "0]", 249998, "the packet holds over 250000 objects and lists"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer fields = {};
        buffer_append_text(&fields, cases[i].start);
        for (int count = 0; count < cases[i].limit; count++) {
            buffer_append_text(&fields, cases[i].item);
        }
        buffer_append_text(&fields, cases[i].end);
        packet_free(parse_valid_fields(buffer_text(&fields)));
        fields.length -= strlen(cases[i].end);
        buffer_format(&fields, "%s%s", cases[i].item, cases[i].end);
        assert_rejected(buffer_text(&fields), cases[i].error);
        buffer_free(&fields);
    }
}

struct number_case {
    const char *fields;
    int64_t expected;
};

static void test_numbers_round_half_up(void **) {
    static const struct number_case cases[] = {
        {"'turns':12.0", 12},
        {"'turns':'12'", 12},
        {"'turns':2.5", 3},
        {"'turns':0.49999999999999994", 0},
        {"'turns':'2.4999999999999999999'", 2},
        {"'turns':'2.5'", 3},
        {"'turns':1e15", 1000000000000000},
        {"'turns':''", ABSENT},
        {"'turns':[]", ABSENT},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct packet *packet = parse_valid_fields(cases[i].fields);
        assert_int_equal(packet->fight.turns, cases[i].expected);
        packet_free(packet);
    }
}

static void test_timestamp_formats_are_accepted(void **) {
    static const struct number_case cases[] = {
        {"'started_at':'2024-05-15T09:00:00Z'", MAY_15},
        {"'started_at':'2024-05-15 12:00:00.25+03'", MAY_15 + 250},
        {"'started_at':1715763600.123", MAY_15 + 123},
        {"'started_at':1715763600001", MAY_15 + 1},
        {"'started_at':'1715763600'", MAY_15},
        {"'started_at':'2000-01-01T00:00:00Z'", EARLIEST_FIGHT_TIME_MS},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct packet *packet = parse_valid_fields(cases[i].fields);
        assert_int_equal(packet->fight.started_at, cases[i].expected);
        packet_free(packet);
    }
}

static void test_codes_are_normalized_and_ids_are_preserved(void **) {
    struct packet *packet = parse_valid_fields(
        "'id':1,'world':' RU ','mode':'Rejd','opponent':{'id':' ДРАКОН'},'fighters':["
        "{'hero_id':' Ab','damage':5},null,{'hero_id':18446744073709551615,'team':0}]");
    const struct fight *fight = &packet->fight;
    assert_string_equal(fight->world, "ru");
    assert_string_equal(fight->mode, "raid");
    assert_string_equal(fight->ending, "finished");
    assert_string_equal(fight->opponent.id, "дракон");
    assert_null(fight->difficulty);
    assert_string_equal(get_fight_difficulty(fight), "normal");
    assert_string_equal(fight->fighters[0].hero_id, " Ab");
    assert_int_equal(fight->fighters[0].team, 1);
    assert_int_equal(fight->fighters[0].boss_damage, 5);
    assert_int_equal(fight->fighters[0].healing, ABSENT);
    assert_string_equal(fight->fighters[2].hero_id, "18446744073709551615");
    assert_int_equal(fight->fighters[2].team, 0);
    packet_free(packet);
}

static void test_fingerprints_match_the_browser_implementation(void **) {
    static const struct number_case cases[] = {
        {"'fighters':[{'deck':['abc']}]", 0x1a47e90b0b885c8b},
        {"'fighters':[{'deck':['бой']}]", 0x633ddead0b99178d},
        {"'fighters':[{'deck':['😀']}]", (int64_t)0xcb31c4b800762822},
        {"'fighters':[{'deck':['ward','fireball','fireball']}]", 0x5ddad3d151ee4649},
        {"'fighters':[{'deck':['щит','Меч',null,'','axe']}]", 0x23b94cb2fa3e0f32},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct packet *packet = parse_valid_fields(cases[i].fields);
        assert_int_equal(get_fight_build(&packet->fight, 0)->fingerprint, cases[i].expected);
        packet_free(packet);
    }
}

static void test_details_are_stored_in_canonical_form(void **) {
    struct packet *packet = parse_fields(
        "'id':5,'details':{'loot':{'b':[0.1,null],'a':''},'log':1,'cards':[{'mail':1}],'map':[],"
        "'turns':[{'damage':'6.5','turn':1,'slot':null,'gold':1},{'gold':2}]}",
        &(struct packet_options){.details_extra = "map, loot ,turns,logs"});
    const struct details *details = &packet->fight.details;
    struct buffer json = {};
    assert_int_equal(gzip_decompress(&json, details->compressed, details->compressed_length, 999),
                     GZIP_OK);
    assert_string_equal(buffer_text(&json), "{\"turns\":[{\"turn\":1,\"damage\":7}],"
                                            "\"loot\":{\"a\":\"\",\"b\":[0.1,null]}}");
    assert_int_equal(details->size, json.length);
    assert_memory_equal(compute_digest(json.data, json.length).bytes, details->hash.bytes, 32);
    const char *const ignored[] = {"id", "details.turns[].gold", "details.cards[].mail",
                                   "details.log"};
    assert_int_equal(packet->ignored_count, COUNT_OF(ignored));
    for (size_t i = 0; i < COUNT_OF(ignored); i++) {
        assert_string_equal(packet->ignored[i], ignored[i]);
    }
    buffer_free(&json);
    packet_free(packet);

    packet = parse_valid_fields("'details':{'turns':[{'gold':1}],'loot':1}");
    assert_int_equal(packet->fight.details.size, 0);
    packet_free(packet);
}

static void test_ignored_field_names_are_bounded(void **) {
    struct buffer fields = {};
    for (int i = 0; i < 1000; i++) {
        buffer_format(&fields, "%s'%d%0*d':1", i ? "," : "", i, 500, 0);
    }
    struct packet *packet = parse_valid_fields(buffer_text(&fields));
    assert_int_equal(packet->ignored_count, 65);
    assert_int_equal(strlen(packet->ignored[0]), 128);
    assert_string_equal(packet->ignored[64], "(other)");
    packet_free(packet);
    buffer_free(&fields);
}

static bool have_same_merge_key(const char *first_fields, const char *second_fields) {
    struct packet *first = parse_valid_fields(first_fields);
    struct packet *second = parse_valid_fields(second_fields);
    bool is_equal = memcmp(&first->merge_key, &second->merge_key, sizeof first->merge_key) == 0;
    packet_free(first);
    packet_free(second);
    return is_equal;
}

static void test_merge_key_depends_on_the_key_or_else_the_content(void **) {
    assert_true(have_same_merge_key("'key':7,'turns':1", "'key':'7','turns':2,'world':'RU'"));
    assert_false(have_same_merge_key("'key':'a'", "'key':'a','world':'eu'"));
    assert_false(have_same_merge_key("'key':'a'", "'key':'A'"));
    assert_true(have_same_merge_key("'turns':'2','gold':1,'fighters':[{'deck':['a','b']}]",
                                    "'fighters':[{'team':1,'deck':['b','a']}],'turns':2.0"));
    assert_false(have_same_merge_key("'fighters':[{'deck':['a']}]", "'fighters':[{'gear':['a']}]"));
    assert_false(have_same_merge_key("'place':'a'", "'engine_version':'a'"));
    assert_false(have_same_merge_key("'turns':0", "'turns':null"));
    assert_false(have_same_merge_key("'details':{'turns':[{'turn':1}]}", "'details':{}"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_errors_name_the_field_and_the_cause),
        cmocka_unit_test(test_limits_count_characters_and_items),
        cmocka_unit_test(test_numbers_round_half_up),
        cmocka_unit_test(test_timestamp_formats_are_accepted),
        cmocka_unit_test(test_codes_are_normalized_and_ids_are_preserved),
        cmocka_unit_test(test_fingerprints_match_the_browser_implementation),
        cmocka_unit_test(test_details_are_stored_in_canonical_form),
        cmocka_unit_test(test_ignored_field_names_are_bounded),
        cmocka_unit_test(test_merge_key_depends_on_the_key_or_else_the_content),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
