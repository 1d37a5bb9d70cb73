-- Work that the object store has not done yet. In both tables a row is taken by raising `attempts`
-- and setting `leased_until`, and is free again once that has passed or is null.

-- A fight's details, gzipped, from its commit until the store has them.
CREATE TABLE outbox (
    fight_id bigint NOT NULL,
    started_at timestamptz NOT NULL,
    queued_at timestamptz NOT NULL,
    due_at timestamptz NOT NULL DEFAULT '-infinity',
    leased_until timestamptz,
    -- A PUT whose reply was lost may land until then. Null while no upload has begun.
    settles_at timestamptz,
    revision integer NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    world text COLLATE "C" NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (fight_id, revision)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000);
-- It is packed already.
ALTER TABLE outbox ALTER body SET STORAGE EXTERNAL;
CREATE INDEX ON outbox (due_at);

-- One row: how many details have ever left the outbox for the store.
CREATE TABLE outbox_totals (
    sent bigint NOT NULL
);
INSERT INTO outbox_totals VALUES (0);

-- Objects to remove from the store, if they hold what `size` and `hash` describe.
CREATE TABLE object_deletions (
    fight_id bigint NOT NULL,
    started_at timestamptz NOT NULL,
    due_at timestamptz NOT NULL DEFAULT '-infinity',
    leased_until timestamptz,
    -- The upload's. A deletion that began before it is done once more after it.
    settles_at timestamptz,
    revision integer NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    size integer NOT NULL,
    world text COLLATE "C" NOT NULL,
    hash bytea NOT NULL,
    PRIMARY KEY (fight_id, revision)
);
CREATE INDEX ON object_deletions (due_at);
