// The settings of settings.def: their defaults, then CHRONICLES_ variables, then flags. Filled
// before other threads start, and constant after that.
#pragma once

#include <stdint.h>

#include "base/address.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/log.h"

// A set of settings: one bit for each index of setting_table.
typedef uint64_t setting_mask;

// An empty setting is nullptr, 0 or a listener of length 0. The struct owns its strings.
struct settings {
#define TEXT(field, ...) char *field;
#define SECRET(field, ...) char *field;
#define NUMBER(field, ...) int64_t field;
#define SWITCH(field, ...) bool field;
#define ADDRESS(field, ...) struct listen_address field;
#define NETWORKS(field, ...) struct network_list field;
#define LEVEL(field, ...) enum log_level field;
#include "config/settings.def"
#undef TEXT
#undef SECRET
#undef NUMBER
#undef SWITCH
#undef ADDRESS
#undef NETWORKS
#undef LEVEL
    setting_mask explicit_mask; // those set by a flag or by a non-empty variable
};

enum setting_kind {
    SETTING_TEXT,
    SETTING_SECRET, // may also be read from the file that NAME_FILE names
    SETTING_NUMBER,
    SETTING_SWITCH,
    SETTING_ADDRESS,
    SETTING_NETWORKS,
    SETTING_LEVEL,
};

struct setting {
    const char *name; // without CHRONICLES_
    enum setting_kind kind;
    size_t offset;
    const char *default_value;
    int64_t minimum, maximum; // for a secret, `minimum` is the minimum length in characters
    const char *help;
};

// Ends with an entry whose name is nullptr.
extern const struct setting setting_table[];

// Appends the setting's flag: --database-url.
void setting_append_flag(struct buffer *output, const char *name);

// Returns the bit of the setting `name` (DATABASE_URL), or 0 if there is none.
setting_mask setting_get_bit(const char *name);
// The same for the name of a variable: CHRONICLES_DATABASE_URL or CHRONICLES_DATABASE_URL_FILE.
setting_mask setting_get_variable_bit(const char *variable);

// Starts from the defaults and reads `environment`. Free the settings even if this fails.
bool settings_read_environment(struct settings *settings, char *const *environment,
                               struct error *error);
// `value` is nullptr if the flag came without one.
bool settings_read_flag(struct settings *settings, const char *flag, const char *value,
                        struct error *error);
// Replaces the value of the setting that `variable` names. An empty `value` restores the default.
bool settings_override(struct settings *settings, const char *variable, const char *value,
                       struct error *error);
// Checks the settings that depend on each other, and resolves THREADS=0 to the core count.
bool settings_finish(struct settings *settings, struct error *error);
void settings_free(struct settings *settings);
