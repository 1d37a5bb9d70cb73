// A validated and normalized fight on the write side. The structs own nothing: they point into the
// packet or the arena that they came from. An absent text is nullptr.
#pragma once

#include <stdint.h>

#include "base/digest.h"
#include "storage/postgres/fight_fields.h"

// The value of a number that was not stated. A stated number is 0 or more.
constexpr int64_t ABSENT = -1;
// The start of the year 2000.
constexpr int64_t EARLIEST_FIGHT_TIME_MS = 946'684'800'000;

#define FIELD_NAME(context, name, kind, rule) #name,
#define FIELD_INDEX(prefix, name, kind, rule) prefix##name,

enum {
    FIGHTER_AMOUNT_FIELDS(FIELD_INDEX, AMOUNT_INDEX_) AMOUNT_COUNT
};

enum {
    FIGHTER_BUILD_FIELDS(FIELD_INDEX, BUILD_INDEX_) BUILD_KIND_COUNT
};

static inline const char *get_amount_name(size_t index) {
    static const char *const names[] = {FIGHTER_AMOUNT_FIELDS(FIELD_NAME, )};
    return names[index];
}

static inline const char *get_build_name(size_t index) {
    static const char *const names[] = {FIGHTER_BUILD_FIELDS(FIELD_NAME, )};
    return names[index];
}

struct build {
    const char *items; // sorted, each with a NUL after it; nullptr where there is no build
    size_t length;
    int64_t fingerprint;
};

struct named {
    const char *id;
    const char *name;
};

// The C type of each kind of field.
typedef const char *text_field;
typedef int64_t number_field;
typedef int64_t time_field; // milliseconds since 1970
typedef struct named named_field;
typedef struct build build_field;

#define FIELD_MEMBER(context, name, kind, rule) kind##_field name;

struct fighter {
    FIGHTER_IDENTITY_FIELDS(FIELD_MEMBER, )
    FIGHTER_ATTRIBUTE_FIELDS(FIELD_MEMBER, )
    union {
        struct {
            FIGHTER_AMOUNT_FIELDS(FIELD_MEMBER, )
        };
        int64_t amounts[AMOUNT_COUNT];
    };
    union {
        struct {
            FIGHTER_BUILD_FIELDS(FIELD_MEMBER, )
        };
        struct build builds[BUILD_KIND_COUNT];
    };
    // True if the value is a default and was not stated.
    bool has_default_team, has_default_boss_damage;
};

struct details {
    size_t size;            // of the JSON; 0 where there are no details
    struct digest hash;     // of the JSON
    const char *compressed; // the JSON, gzipped; nullptr for details that are stored already
    size_t compressed_length;
    // The names of its DETAILS_EXTRA sections, joined by commas; nullptr if none are known.
    const char *extra_sections;
    size_t extras_offset; // of the JSON after the standard sections; set only with `compressed`
};

struct fight {
    int64_t id;
    FIGHT_FIELDS(FIELD_MEMBER, )
    int64_t revision; // a higher one corrects a lower one
    bool is_replaced; // by `import --replace`, which ranks between `revision` and the next one
    bool unranked;
    const struct fighter *fighters;
    size_t fighter_count;
    struct details details;
};

// `difficulty` holds the stated value, because its default applies only after a merge.
static inline const char *get_fight_difficulty(const struct fight *fight) {
    return fight->difficulty || !fight->opponent.id ? fight->difficulty : "normal";
}

// `index` runs over the builds of all fighters, up to fighter_count * BUILD_KIND_COUNT.
static inline const struct build *get_fight_build(const struct fight *fight, size_t index) {
    return &fight->fighters[index / BUILD_KIND_COUNT].builds[index % BUILD_KIND_COUNT];
}
