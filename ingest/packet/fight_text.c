#include "ingest/packet/fight_text.h"

#include "base/json_writer.h"

static void write_text_member(struct buffer *json, const char *name, const char *text) {
    if (text) {
        write_key(json, name);
        write_text(json, text);
    }
}

static void write_number_member(struct buffer *json, const char *name, int64_t number) {
    if (number != ABSENT) {
        write_key(json, name);
        write_integer(json, number);
    }
}

static void write_named_member(struct buffer *json, const char *name, struct named named) {
    if (named.id) {
        write_key(json, name);
        write_open(json, '{');
        write_text_member(json, "id", named.id);
        write_text_member(json, "name", named.name);
        write_close(json, '}');
    }
}

static void write_time_member(struct buffer *json, const char *name, int64_t time_ms) {
    if (time_ms != ABSENT) {
        write_key(json, name);
        write_time(json, time_ms);
    }
}

static void write_build_member(struct buffer *json, const char *name, struct build build) {
    if (build.items) {
        write_key(json, name);
        write_open(json, '[');
        for (size_t offset = 0; offset < build.length; offset += strlen(build.items + offset) + 1) {
            write_text(json, build.items + offset);
        }
        write_close(json, ']');
    }
}

#define WRITE_FIELD(owner, name, kind, rule) write_##kind##_member(json, #name, (owner).name);

static void write_fighter(struct buffer *json, struct fighter fighter,
                          const struct hash_map *builds) {
    fighter.team = fighter.has_default_team ? ABSENT : fighter.team;
    fighter.boss_damage = fighter.has_default_boss_damage ? ABSENT : fighter.boss_damage;
    for (struct build *build = fighter.builds; build < fighter.builds + BUILD_KIND_COUNT; build++) {
        const struct build *known =
            build->items ? hash_map_get(builds, build->fingerprint) : nullptr;
        *build = known ? *known : (struct build){};
    }
    write_open(json, '{');
    FIGHTER_FIELDS(WRITE_FIELD, fighter);
    write_close(json, '}');
}

void write_fight_as_packet(struct buffer *json, const struct fight *fight, const char *key,
                           const struct hash_map *builds) {
    write_open(json, '{');
    write_text_member(json, "key", key);
    FIGHT_FIELDS(WRITE_FIELD, *fight);
    write_number_member(json, "revision", fight->revision ? fight->revision : ABSENT);
    write_key(json, "fighters");
    write_open(json, '[');
    for (size_t slot = 0; slot < fight->fighter_count; slot++) {
        write_fighter(json, fight->fighters[slot], builds);
    }
    write_close(json, ']');
    write_close(json, '}');
}
