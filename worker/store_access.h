// Decides from the marker objects under S3_PREFIX what this database may do in the object store.
//
// chronicles-owner.json names one archive and the one database that may delete. An archive that
// may upload but cannot become the owner writes chronicles-archive-ID.json instead.
//
// The calls drive the store until their own requests end, so use them on the store's thread.
#pragma once

#include "storage/postgres/database.h"
#include "storage/s3/details.h"

// In ascending order of permissions.
enum store_access_level {
    STORE_ACCESS_UNKNOWN, // a request failed, or the archive has no marker and needs none yet
    STORE_ACCESS_NONE,
    STORE_ACCESS_UPLOAD,
    STORE_ACCESS_OWNER,
};

// Set the first two fields, and zero the rest.
struct store_access {
    struct database *database;
    struct object_store *store;

    enum store_access_level level;
    bool is_refused;    // the level forbids uploads, or deletions that are queued
    struct error error; // why it is refused, or which request failed

    struct buffer marker; // the owner marker of this database
    struct buffer archive_marker_key;
    size_t archive_part_length; // of the part of `marker` that names the archive
    char object_key[DETAILS_KEY_SIZE];
    struct buffer response;
    struct object_request request;
    enum object_status response_status;
    bool is_request_pending;
};

enum marker_owner {
    MARKER_ABSENT,
    MARKER_OTHER_ARCHIVE,
    MARKER_OTHER_DATABASE,
    MARKER_THIS_DATABASE,
};

struct store_location {
    enum marker_owner owner;
    size_t sampled_count;
    size_t found_count;
};

// Reads the markers, sets `level` and records it in the database. An archive that has never
// uploaded writes its marker only if `has_jobs`. A failed request is not a database failure.
enum database_status store_access_refresh(struct store_access *access, bool has_jobs);

// For `store adopt`. These two report a failed request through database_get_error().
enum database_status store_access_inspect(struct store_access *access,
                                          struct store_location *location);
// Call store_access_inspect() first.
enum database_status store_access_adopt(struct store_access *access);

// Call it after object_store_free(), which ends a request that a shutdown left pending.
void store_access_free(struct store_access *access);
