-- What merges need to apply corrections, and to recognise a resent packet after its fight changed.

-- The packets that were applied to an existing fight or that reused a key. `digest` covers the
-- merge key and the content. Like a row of merge_keys, a row outlives its month.
CREATE TABLE applied_reports (
    fight_id bigint NOT NULL,
    started_at timestamptz NOT NULL,
    digest bytea PRIMARY KEY
);

-- One row: see writer.force_durable_commit.
CREATE TABLE commit_barrier (
    commit_count bigint NOT NULL
);
INSERT INTO commit_barrier VALUES (0);

-- These statements rewrite no rows.
ALTER TABLE fights
    ADD packet_revision bigint NOT NULL DEFAULT 0,
    -- Set by `import --replace`: only a higher packet_revision changes the fight.
    ADD is_replaced boolean NOT NULL DEFAULT false,
    -- Of the content before the first merge. Null until then.
    ADD first_report_hash bigint,
    -- The names of the DETAILS_EXTRA sections, joined by commas. Null if there are none, and for
    -- details stored before this migration.
    ADD details_extra_sections text;

-- True where the value is a default, which a merge may replace and which causes no conflict.
ALTER TABLE fighters
    ADD has_default_team boolean NOT NULL DEFAULT false,
    ADD has_default_boss_damage boolean NOT NULL DEFAULT false;

-- True for resent details that were uploaded before: the upload restores a missing object.
ALTER TABLE outbox ADD is_verification boolean NOT NULL DEFAULT false;
