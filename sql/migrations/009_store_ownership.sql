-- One row: this archive's relation to the object store.
CREATE TABLE store_state (
    -- Null until `work` first runs with a store, so that databases made from one template differ.
    archive_id uuid,
    -- False in an archive that has never uploaded, or that uploaded before markers existed.
    has_marker boolean NOT NULL DEFAULT false,
    -- What the markers granted when `work` last read them.
    access_level text CHECK (access_level IN ('none', 'upload', 'owner')),
    -- The audit reads all stored objects in rotation, in the order of fight ids.
    audit_last_id bigint NOT NULL DEFAULT -1,
    audited_at timestamptz
);
INSERT INTO store_state DEFAULT VALUES;

-- Objects that the audit did not find, or found with another hash.
CREATE TABLE missing_details (
    fight_id bigint PRIMARY KEY,
    started_at timestamptz NOT NULL,
    found_at timestamptz NOT NULL,
    revision integer NOT NULL
);
CREATE INDEX ON missing_details (found_at);

-- When each component that is expected to run was last known to work, for `status --check`.
CREATE TABLE heartbeats (
    component text COLLATE "C" PRIMARY KEY,
    healthy_at timestamptz NOT NULL
);

-- Holds partitions while they are built, and is otherwise empty.
CREATE SCHEMA partition_staging;
