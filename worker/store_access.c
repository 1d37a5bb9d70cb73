#include "worker/store_access.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/shutdown.h"
#include "base/timestamp.h"
#include "storage/postgres/call.h"
#include "worker/object_rows.h"

static const char OWNER_MARKER_KEY[] = "chronicles-owner.json";

enum {
    MARKER_LIMIT_BYTES = 1024,
    REQUEST_TIMEOUT_MS = 10 * SECOND,
    POLL_INTERVAL_MS = 100,
};

struct archive_state {
    bool has_uploaded;
    bool has_marker;
    bool is_copy;
};

static enum database_status load_state(struct store_access *access, struct archive_state *state) {
    struct result *row = nullptr;
    enum database_status status =
        database_call(access->database, "store.load_identity", nullptr, &row);
    if (status != DATABASE_OK) {
        return status;
    }
    const char *archive_id = result_get(row, 0, "archive_id").data;
    access->marker.length = access->archive_marker_key.length = 0;
    buffer_format(&access->archive_marker_key, "chronicles-archive-%s.json", archive_id);
    buffer_format(&access->marker, "{\"archive\":\"%s\",", archive_id);
    access->archive_part_length = access->marker.length;
    buffer_format(&access->marker, "\"database\":\"%s\"}\n",
                  result_get(row, 0, "database_id").data);
    *state = (struct archive_state){
        .has_uploaded = value_get_boolean(result_get(row, 0, "has_uploaded")),
        .has_marker = value_get_boolean(result_get(row, 0, "has_marker")),
        .is_copy = value_get_boolean(result_get(row, 0, "is_copy")),
    };
    result_free(row);
    return status;
}

// Requests ---------------------------------------------------------------------------------------

static void save_response(void *context, enum object_status status, struct buffer *content,
                          const char *cause) {
    struct store_access *access = context;
    access->is_request_pending = false;
    access->response_status = status;
    access->response.length = 0;
    buffer_append(&access->response, content->data, content->length);
    if (status == OBJECT_FAILED) {
        set_error(&access->error, "%s", cause);
    }
}

// A PUT sends this database's marker. Returns OBJECT_FAILED at once during a shutdown.
static enum object_status run_request(struct store_access *access, struct object_request request) {
    if (!is_shutdown_requested()) {
        request.body = &access->marker;
        request.is_uncompressed = true;
        request.size_limit = request.size_limit ? request.size_limit : MARKER_LIMIT_BYTES;
        request.deadline = get_monotonic_ms() + REQUEST_TIMEOUT_MS;
        request.on_complete = save_response;
        request.context = access;
        access->request = request;
        access->is_request_pending = true;
        object_store_send(access->store, &access->request);
    }
    while (access->is_request_pending && !is_shutdown_requested()) {
        object_store_run(access->store, POLL_INTERVAL_MS);
    }
    if (is_shutdown_requested()) {
        set_error(&access->error, "the process is stopping");
        return OBJECT_FAILED;
    }
    return access->response_status;
}

static bool read_owner(struct store_access *access, enum marker_owner *owner) {
    enum object_status status =
        run_request(access, (struct object_request){OBJECT_GET, OWNER_MARKER_KEY});
    const char *actual = buffer_text(&access->response);
    const char *expected = buffer_text(&access->marker);
    if (status == OBJECT_MISSING) {
        *owner = MARKER_ABSENT;
    } else if (strncmp(actual, expected, access->archive_part_length) != 0) {
        *owner = MARKER_OTHER_ARCHIVE;
    } else {
        *owner = strcmp(actual, expected) == 0 ? MARKER_THIS_DATABASE : MARKER_OTHER_DATABASE;
    }
    return status != OBJECT_FAILED;
}

// Sets `level` to what the markers grant, or to STORE_ACCESS_UNKNOWN if a request fails.
static void read_markers(struct store_access *access, enum marker_owner *owner) {
    access->level = STORE_ACCESS_UNKNOWN;
    if (!read_owner(access, owner)) {
        return;
    }
    if (*owner >= MARKER_OTHER_DATABASE) {
        access->level = *owner == MARKER_THIS_DATABASE ? STORE_ACCESS_OWNER : STORE_ACCESS_UPLOAD;
        return;
    }
    enum object_status status = run_request(
        access, (struct object_request){OBJECT_GET, buffer_text(&access->archive_marker_key)});
    if (status != OBJECT_FAILED) {
        access->level = status == OBJECT_MISSING ? STORE_ACCESS_NONE : STORE_ACCESS_UPLOAD;
    }
}

// Counts the sampled objects that are in the store with the expected hash, up to `max_found`.
static enum database_status count_own_objects(struct store_access *access, size_t max_found,
                                              struct store_location *location, bool *has_failed) {
    struct result *rows = nullptr;
    enum database_status status =
        database_call(access->database, "store.sample_objects", nullptr, &rows);
    location->sampled_count = rows ? result_count_rows(rows) : 0;
    for (size_t i = 0;
         i < location->sampled_count && location->found_count < max_found && !*has_failed; i++) {
        struct details_identity identity;
        object_rows_read_identity(rows, i, &identity);
        details_format_key(&identity, access->object_key);
        enum object_status response_status = run_request(
            access, (struct object_request){OBJECT_GET, access->object_key,
                                            .size_limit = details_get_size_limit(&identity)});
        enum details_outcome outcome =
            details_verify_object(&identity, response_status, &access->response);
        location->found_count += outcome == DETAILS_OK;
        *has_failed = outcome == DETAILS_FAILED;
    }
    result_free(rows);
    return status;
}

// Rules ------------------------------------------------------------------------------------------

// The markers are read back, because another archive may write the owner marker at the same time.
static void write_marker(struct store_access *access, bool may_own) {
    const char *keys[] = {OWNER_MARKER_KEY, buffer_text(&access->archive_marker_key)};
    for (size_t i = may_own ? 0 : 1; i < COUNT_OF(keys) && access->level == STORE_ACCESS_NONE;
         i++) {
        if (run_request(access, (struct object_request){OBJECT_PUT, keys[i]}) == OBJECT_FAILED) {
            access->level = STORE_ACCESS_UNKNOWN;
        } else {
            read_markers(access, &(enum marker_owner){});
        }
    }
}

static enum database_status determine_level(struct store_access *access, bool has_jobs) {
    struct archive_state state = {};
    struct store_location location = {};
    access->level = STORE_ACCESS_UNKNOWN;
    enum database_status status = load_state(access, &state);
    if (status != DATABASE_OK || (!state.has_uploaded && !has_jobs)) {
        return status;
    }
    read_markers(access, &location.owner);
    if (access->level != STORE_ACCESS_NONE || (state.has_uploaded && state.has_marker)) {
        return status;
    }
    if (state.has_uploaded) {
        // The archive predates markers, so its objects identify its location.
        bool has_failed = false;
        status = count_own_objects(access, 1, &location, &has_failed);
        if (status != DATABASE_OK || has_failed) {
            access->level = STORE_ACCESS_UNKNOWN;
            return status;
        }
        if (location.sampled_count && !location.found_count) {
            return status;
        }
    }
    write_marker(access, location.owner == MARKER_ABSENT && !(state.has_uploaded && state.is_copy));
    return status;
}

static enum database_status record_level(struct store_access *access) {
    static const char *const level_names[] = {
        [STORE_ACCESS_NONE] = "none",
        [STORE_ACCESS_UPLOAD] = "upload",
        [STORE_ACCESS_OWNER] = "owner",
    };
    struct result *row = nullptr;
    enum database_status status =
        database_call(access->database, "store.record_access",
                      ARGUMENTS(TEXT_ARGUMENT("level", level_names[access->level]),
                                TIME_ARGUMENT("now", get_realtime_ms())),
                      &row);
    if (status != DATABASE_OK) {
        // Nothing may be uploaded before the database knows that the archive has a marker.
        access->level = STORE_ACCESS_UNKNOWN;
        return status;
    }
    const char *refusal = result_get_at(row, 0, 0).data;
    access->is_refused = refusal != nullptr;
    if (refusal) {
        set_error(&access->error, "%s", refusal);
    }
    result_free(row);
    return status;
}

enum database_status store_access_refresh(struct store_access *access, bool has_jobs) {
    enum database_status status = determine_level(access, has_jobs);
    return access->level == STORE_ACCESS_UNKNOWN ? status : record_level(access);
}

enum database_status store_access_inspect(struct store_access *access,
                                          struct store_location *location) {
    enum database_status status = load_state(access, &(struct archive_state){});
    bool has_failed = status == DATABASE_OK && !read_owner(access, &location->owner);
    if (status == DATABASE_OK) {
        status = count_own_objects(access, SIZE_MAX, location, &has_failed);
    }
    return has_failed ? database_set_error(access->database, access->error.message) : status;
}

enum database_status store_access_adopt(struct store_access *access) {
    struct object_request request = {OBJECT_PUT, OWNER_MARKER_KEY, .may_overwrite = true};
    if (run_request(access, request) != OBJECT_OK) {
        return database_set_error(access->database, access->error.message);
    }
    access->level = STORE_ACCESS_OWNER;
    return record_level(access);
}

void store_access_free(struct store_access *access) {
    buffer_free(&access->marker);
    buffer_free(&access->archive_marker_key);
    buffer_free(&access->response);
}
