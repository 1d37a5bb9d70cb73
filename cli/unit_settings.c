#include "cli/unit_settings.h"

#include <errno.h>
#include <strings.h>

#include "cli/help.h"
#include "config/environment_file.h"

struct loader {
    struct settings *settings;
    const char *root; // CONFIG_ROOT without trailing slashes
    int root_length;
    setting_mask pending;    // the settings that the next file may set
    struct error open_error; // of the last file that exists and cannot be opened, or empty
};

static setting_mask get_command_settings(const struct command *command) {
    setting_mask mask = 0;
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        mask |= help_lists_setting(command, setting) ? setting_get_bit(setting->name) : 0;
    }
    return mask;
}

static const char *get_file_name(const struct command *command, setting_mask command_settings) {
    if (strcmp(command->name, "migrate") == 0) {
        return "etc/chronicles/migrate.env";
    }
    if (strcmp(command->name, "serve") == 0 || strcmp(command->name, "export") == 0) {
        return "etc/chronicles/serve.env";
    }
    return command_settings & setting_get_bit("DETAILS_EXTRA") ? "etc/chronicles/intake.env"
                                                               : "etc/chronicles/work.env";
}

// Sets the pending settings that the file assigns, and removes them from loader->pending.
static bool load_file(struct loader *loader, const char *relative_path, struct error *error) {
    struct buffer path = {}, name = {}, value = {};
    buffer_format(&path, "%.*s/%s", loader->root_length, loader->root, relative_path);
    FILE *file = fopen(buffer_text(&path), "re");
    if (!file && errno != ENOENT) {
        set_error(&loader->open_error, "cannot read %s: %s", path.data, strerror(errno));
    }
    setting_mask assigned = 0;
    bool is_valid = true;
    while (file && is_valid && environment_file_read_variable(file, &name, &value)) {
        setting_mask bit = setting_get_variable_bit(buffer_text(&name)) & loader->pending;
        assigned |= bit;
        is_valid = !bit ||
                   settings_override(loader->settings, name.data, buffer_text(&value), error) ||
                   set_error(error, "%s: %s", path.data, error->message);
    }
    loader->pending &= ~assigned;
    if (file) {
        fclose(file);
    }
    buffer_free(&path);
    buffer_free(&name);
    buffer_free(&value);
    return is_valid;
}

// Reads the copy of DETAILS_EXTRA that chronicles-intake.service writes for unprivileged users.
static bool load_details_extra(struct loader *loader, struct error *error) {
    struct error cause = loader->open_error;
    loader->pending = setting_get_bit("DETAILS_EXTRA");
    return load_file(loader, "var/lib/chronicles/intake/public.env", error) &&
           (!loader->pending ||
            set_error(error,
                      "%s. It may set DETAILS_EXTRA: restart chronicles-intake, or pass "
                      "--details-extra SECTIONS ('' for none)",
                      cause.message));
}

bool unit_settings_load(struct settings *settings, const struct command *command,
                        struct error *error) {
    const setting_mask database_url = setting_get_bit("DATABASE_URL");
    const setting_mask details_extra = setting_get_bit("DETAILS_EXTRA");
    setting_mask command_settings = get_command_settings(command);
    if (!(command_settings & database_url) || strcasecmp(settings->config_root, "off") == 0) {
        return true;
    }
    // An explicit DATABASE_URL may be another archive's, which must not get this one's store or
    // feed. METRICS_LISTEN is in use by the unit.
    setting_mask inherited =
        settings->explicit_mask & database_url
            ? details_extra
            : ~(setting_get_bit("METRICS_LISTEN") | setting_get_bit("CONFIG_ROOT"));
    inherited &= command_settings & ~settings->explicit_mask;
    struct loader loader = {settings, settings->config_root, (int)strlen(settings->config_root),
                            inherited};
    while (loader.root_length > 0 && loader.root[loader.root_length - 1] == '/') {
        loader.root_length--;
    }
    if (!load_file(&loader, get_file_name(command, command_settings), error)) {
        return false;
    }
    // common.env is skipped if an unreadable file may override it, and for migrate, which needs
    // the owner's DATABASE_URL instead of a daemon's.
    if (!*loader.open_error.message && strcmp(command->name, "migrate") != 0 &&
        !load_file(&loader, "etc/chronicles/common.env", error)) {
        return false;
    }
    if (!*loader.open_error.message) {
        return true;
    }
    if (loader.pending & setting_get_bit("S3_ENDPOINT")) {
        fprintf(stderr, "chronicles: warning: %s; its settings are not used\n",
                loader.open_error.message);
    }
    return !(loader.pending & details_extra) || load_details_extra(&loader, error);
}
