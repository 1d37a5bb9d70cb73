#include <stdio.h>

#include "cli/command.h"
#include "worker/store_access.h"

enum {
    OPTION_YES
};

static void print_location(const struct store_location *location) {
    static const char *const marker_descriptions[] = {
        [MARKER_ABSENT] = "The location has no owner.",
        [MARKER_OTHER_ARCHIVE] = "The location is owned by another archive.",
        [MARKER_OTHER_DATABASE] = "The location is owned by another database of this archive.",
        [MARKER_THIS_DATABASE] = "The location is owned by this database.",
    };
    printf("%s\nOf %zu sampled objects of this archive, it holds %zu.\n",
           marker_descriptions[location->owner], location->sampled_count, location->found_count);
    if (location->sampled_count && !location->found_count) {
        puts("Check S3_BUCKET and S3_PREFIX: at this location the uploaded details are missing.");
    }
}

static enum exit_status adopt_store(const struct invocation *invocation) {
    bool is_confirmed = invocation->options[OPTION_YES];
    if (!invocation->settings->s3_endpoint) {
        return command_fail(EXIT_USAGE, "store adopt needs a store, but S3_ENDPOINT is not set");
    }
    struct store_access access = {.database = command_open_database(invocation)};
    if (!access.database) {
        return EXIT_FAILED;
    }
    access.store = object_store_create(invocation->settings);
    struct store_location location = {};
    enum database_status status = store_access_inspect(&access, &location);
    if (status == DATABASE_OK) {
        print_location(&location);
        status = is_confirmed ? store_access_adopt(&access) : status;
    }
    if (status == DATABASE_OK) {
        puts(is_confirmed ? "This database now owns it: `work` uploads and deletes there."
                          : "Nothing was changed. Add --yes to make this database the owner.");
    }
    object_store_free(access.store);
    store_access_free(&access);
    return command_close_database(access.database, status);
}

const struct command store_commands[] = {
    {
        .name = "store adopt",
        .summary = "Makes this database the owner of the store's location.",
        .help = "Only the owner deletes objects under S3_BUCKET and S3_PREFIX. Run it after a "
                "restore or pg_upgrade that replaces the previous database, and never on a "
                "staging copy that uses production's location.",
        .options = {{"--yes", nullptr,
                     "Take ownership. Without this, only describe the location."}},
        .settings = "DATABASE_URL S3_",
        .run = adopt_store,
    },
    {},
};
