#include "ingest/writer/merge.h"

#include <stdlib.h>
#include <sys/param.h>

#include "ingest/packet/details_extras.h"
#include "ingest/packet/fight_digest.h"
#include "ingest/packet/packet.h"

static bool are_texts_equal(const char *first, const char *second) {
    return first && second ? strcmp(first, second) == 0 : first == second;
}

static bool is_finished(const struct fight *fight) {
    return are_texts_equal(fight->ending, "finished");
}

static bool has_amount_above(const struct fighter *fighter, int64_t threshold) {
    for (size_t i = 0; i < AMOUNT_COUNT; i++) {
        if (fighter->amounts[i] > threshold) {
            return true;
        }
    }
    return false;
}

static bool has_positive_amount(const struct fight *fight) {
    for (size_t slot = 0; slot < fight->fighter_count; slot++) {
        if (has_amount_above(&fight->fighters[slot], 0)) {
            return true;
        }
    }
    return false;
}

static bool has_heroes(const struct fight *fight) {
    for (size_t slot = 0; slot < fight->fighter_count; slot++) {
        if (fight->fighters[slot].hero_id) {
            return true;
        }
    }
    return false;
}

// The heroes of one report, sorted by id.
struct hero_index {
    struct hero_slot {
        const char *id;
        size_t slot;
    } heroes[PACKET_FIGHTER_LIMIT];
    size_t count;
};

static int compare_hero_ids(const void *first, const void *second) {
    return strcmp(((const struct hero_slot *)first)->id, ((const struct hero_slot *)second)->id);
}

static void index_heroes(const struct fight *fight, struct hero_index *index) {
    index->count = 0;
    for (size_t slot = 0; slot < fight->fighter_count; slot++) {
        if (fight->fighters[slot].hero_id) {
            index->heroes[index->count++] = (struct hero_slot){fight->fighters[slot].hero_id, slot};
        }
    }
    qsort(index->heroes, index->count, sizeof *index->heroes, compare_hero_ids);
}

static const struct hero_slot *find_hero(const struct hero_index *index, const char *hero_id) {
    return hero_id ? bsearch(&(struct hero_slot){hero_id}, index->heroes, index->count,
                             sizeof *index->heroes, compare_hero_ids)
                   : nullptr;
}

// Identity ---------------------------------------------------------------------------------------

static bool is_rematch(const struct fight *first, const struct fight *second) {
    return is_finished(first) && is_finished(second) && first->winner != ABSENT &&
           second->winner != ABSENT &&
           (first->started_at > second->ended_at || second->started_at > first->ended_at) &&
           has_positive_amount(first) == has_positive_amount(second);
}

static bool have_disjoint_heroes(const struct fight *first, const struct fight *second) {
    struct hero_index index;
    index_heroes(first, &index);
    for (size_t slot = 0; slot < second->fighter_count; slot++) {
        if (find_hero(&index, second->fighters[slot].hero_id)) {
            return false;
        }
    }
    return index.count && has_heroes(second);
}

bool is_different_fight(const struct fight *stored, const struct fight *arrived) {
    return !are_texts_equal(stored->mode, arrived->mode) ||
           (stored->opponent.id && arrived->opponent.id &&
            !are_texts_equal(stored->opponent.id, arrived->opponent.id)) ||
           is_rematch(stored, arrived) || have_disjoint_heroes(stored, arrived);
}

// Merging ----------------------------------------------------------------------------------------

struct merge {
    struct merge_result result; // its fight starts as a copy of the primary report
    const struct fight *secondary;
    bool is_arrived_primary;
    // False if the secondary report is `left` and the primary is `finished`.
    bool has_equal_endings;
};

// Each criterion outweighs all later ones.
static size_t get_merge_priority(const struct fight *fight) {
    size_t flags = 8U * is_finished(fight) + 4U * has_positive_amount(fight) +
                   2U * (fight->fighter_count > 0) + (fight->details.size > 0);
    return flags * (PACKET_FIGHTER_LIMIT + 1) + fight->fighter_count;
}

// Reports that the secondary report's value of `field` is not stored.
static void add_conflict(struct merge *merge, const char *field) {
    buffer_append(&merge->result.conflicts, field, strlen(field) + 1);
    merge->result.discards_stored_values |= merge->is_arrived_primary;
    merge->result.discards_arrived_values |= !merge->is_arrived_primary;
}

static void fill_text(const char **text, const char *other) {
    *text = *text ? *text : other;
}

static void fill_number(int64_t *number, int64_t other) {
    *number = *number == ABSENT ? other : *number;
}

static void fill_time(int64_t *time_ms, int64_t other) {
    fill_number(time_ms, other);
}

static void fill_named(struct named *named, struct named other) {
    fill_text(&named->id, other.id);
    if (are_texts_equal(named->id, other.id)) {
        fill_text(&named->name, other.name);
    }
}

static void fill_build(struct build *build, struct build other) {
    *build = build->items ? *build : other;
}

// Sets the field of `target` from `other` if it is absent.
#define FILL_FIELD(target, name, kind, rule) fill_##kind(&(target)->name, other->name);

// A value below `minimum` counts as not stated.
static void merge_outcome_field(struct merge *merge, const char *field, int64_t *number,
                                int64_t other, int64_t minimum) {
    if (other >= minimum && *number < minimum) {
        *number = other;
    } else if (other >= minimum && *number != other) {
        add_conflict(merge, field);
    }
}

static void merge_header(struct merge *merge) {
    struct fight *fight = &merge->result.fight;
    const struct fight *other = merge->secondary;
    int64_t winner = fight->winner, turns = fight->turns;
    FIGHT_FIELDS(FILL_FIELD, fight);
    // These two depend on the ending, so the fill rule does not apply to them.
    fight->winner = winner;
    fight->turns = turns;
    if (merge->has_equal_endings) {
        merge_outcome_field(merge, "winner", &fight->winner, other->winner, 0);
        merge_outcome_field(merge, "turns", &fight->turns, other->turns, 1);
    }
}

static void fill_hero(struct fighter *hero, const struct fighter *other) {
    FIGHTER_IDENTITY_FIELDS(FILL_FIELD, hero);
    FIGHTER_ATTRIBUTE_FIELDS(FILL_FIELD, hero);
    FIGHTER_BUILD_FIELDS(FILL_FIELD, hero);
    if (hero->has_default_team && !other->has_default_team) {
        hero->team = other->team;
        hero->has_default_team = false;
    }
}

static void merge_amounts(struct merge *merge, struct fighter *hero, const struct fighter *other,
                          size_t arrived_slot) {
    if (!has_amount_above(hero, 0)) {
        if (has_amount_above(other, 0) || !has_amount_above(hero, ABSENT)) {
            memcpy(hero->amounts, other->amounts, sizeof hero->amounts);
            hero->has_default_boss_damage = other->has_default_boss_damage;
        }
        return;
    }
    for (size_t i = 0; i < AMOUNT_COUNT && has_amount_above(other, 0); i++) {
        bool is_stated = other->amounts[i] != ABSENT &&
                         !(i == AMOUNT_INDEX_boss_damage && other->has_default_boss_damage);
        if (is_stated && other->amounts[i] != MAX(hero->amounts[i], 0)) {
            buffer_format(&merge->result.conflicts, "fighters[%zu].", arrived_slot);
            add_conflict(merge, get_amount_name(i));
        }
    }
}

static void clear_amounts(struct fighter *fighter) {
    for (size_t i = 0; i < AMOUNT_COUNT; i++) {
        fighter->amounts[i] = ABSENT;
    }
    fighter->has_default_boss_damage = true;
}

// An NPC has no hero_id to match by, so NPCs are appended only to an empty list.
static void merge_fighters(struct merge *merge, struct arena *memory) {
    struct fight *fight = &merge->result.fight;
    const struct fight *secondary = merge->secondary;
    struct hero_index index;
    index_heroes(fight, &index);
    struct fighter *fighters = arena_allocate(
        memory, (fight->fighter_count + secondary->fighter_count) * sizeof *fighters);
    size_t count = 0;
    for (; count < fight->fighter_count; count++) {
        fighters[count] = fight->fighters[count];
    }
    for (size_t slot = 0; slot < secondary->fighter_count; slot++) {
        struct fighter other = secondary->fighters[slot];
        if (!merge->has_equal_endings) {
            clear_amounts(&other);
        }
        const struct hero_slot *match = find_hero(&index, other.hero_id);
        if (match) {
            fill_hero(&fighters[match->slot], &other);
            if (has_amount_above(&other, ABSENT)) {
                merge_amounts(merge, &fighters[match->slot], &other,
                              merge->is_arrived_primary ? match->slot : slot);
            }
        } else if ((other.hero_id || !fight->fighter_count) &&
                   (merge->has_equal_endings || !index.count)) {
            fighters[count++] = other;
        }
    }
    // In details, enemies take the slots after the fighters.
    if (count > fight->fighter_count && (fight->details.size || count > PACKET_FIGHTER_LIMIT)) {
        add_conflict(merge, "fighters");
    } else {
        fight->fighter_count = count;
    }
    fight->fighters = fighters;
}

static bool have_equal_slots(const struct fight *first, const struct fight *second) {
    bool are_equal = first->fighter_count == second->fighter_count;
    for (size_t slot = 0; are_equal && slot < first->fighter_count; slot++) {
        are_equal = are_texts_equal(first->fighters[slot].hero_id, second->fighters[slot].hero_id);
    }
    return are_equal;
}

static void merge_details(struct merge *merge) {
    struct details *details = &merge->result.fight.details;
    const struct details *other = &merge->secondary->details;
    if (!merge->has_equal_endings || !other->size || details_are_equal(details, other)) {
        return;
    }
    if (have_equal_slots(&merge->result.fight, merge->secondary) &&
        (!details->size || (!merge->is_arrived_primary && details_are_subset(details, other)))) {
        *details = *other;
    } else if (!merge->is_arrived_primary && details_lack_extra_section(details, other)) {
        add_conflict(merge, "details");
    }
}

// Returns `arrived` with the fields that no report changes.
static struct fight keep_identity(const struct fight *stored, const struct fight *arrived) {
    struct fight fight = *arrived;
    fight.id = stored->id;
    fight.started_at = stored->started_at;
    fight.ended_at = MAX(fight.ended_at, fight.started_at);
    fight.unranked = stored->unranked;
    fight.turns = fight.turns ? fight.turns : ABSENT;
    return fight;
}

struct merge_result merge_reports(const struct fight *stored, const struct fight *arrived,
                                  struct arena *memory) {
    if (arrived->revision > stored->revision) {
        return (struct merge_result){keep_identity(stored, arrived)};
    }
    if (arrived->revision < stored->revision || stored->is_replaced) {
        return (struct merge_result){*stored};
    }
    bool is_arrived_primary = get_merge_priority(arrived) > get_merge_priority(stored);
    struct merge merge = {
        .result.fight = is_arrived_primary ? keep_identity(stored, arrived) : *stored,
        .secondary = is_arrived_primary ? stored : arrived,
        .is_arrived_primary = is_arrived_primary,
        .has_equal_endings = is_finished(stored) == is_finished(arrived),
    };
    merge_header(&merge);
    merge_fighters(&merge, memory);
    merge_details(&merge);
    return merge.result;
}

// Ignores the revision and whether a value is a default, which an export does not carry.
static int64_t compute_public_hash(struct fight fight) {
    fight.revision = 0;
    fight.difficulty = get_fight_difficulty(&fight);
    return compute_report_hash(&fight);
}

struct fight replace_fight(const struct fight *stored, const struct fight *arrived) {
    struct fight fight = keep_identity(stored, arrived);
    if (arrived->revision <= stored->revision &&
        compute_public_hash(fight) == compute_public_hash(*stored)) {
        return *stored;
    }
    fight.revision = MAX(stored->revision, arrived->revision);
    fight.is_replaced = arrived->revision <= stored->revision;
    return fight;
}
