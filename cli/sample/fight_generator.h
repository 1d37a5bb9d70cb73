// Simulates a sample fight turn by turn, so that its details sum to its fighters' amounts. Private
// to cli/sample/.
#pragma once

#include "cli/sample/entities.h"

enum {
    SAMPLE_FIGHTER_LIMIT = 20,
    SAMPLE_TURN_LIMIT = 16,
};

struct combat_totals {
    int64_t damage, healing, shields, damage_taken;
};

struct player {
    struct hero hero;
    int64_t team;
    struct combat_totals turns[SAMPLE_TURN_LIMIT];
    struct combat_totals total;
    int64_t attack_target_slot;
    int64_t heal_target_slot;
    int64_t minion_damage; // the part of total.damage that was dealt to the minion
    int64_t kills, deaths;
};

struct sample_fight {
    struct rng rng;
    const char *world;
    const struct encounter *encounter;
    const char *difficulty; // nullptr in PvP and the open world
    int64_t started_at, ended_at, turns, winner;
    int64_t boss_health;
    struct player players[SAMPLE_FIGHTER_LIMIT];
    int64_t player_count;
};

void generate_fight(struct sample_fight *fight, const struct sample_options *options,
                    int64_t number);
