-- The database's side of worker/store_access.h.

-- `database_id` is the same on a physical standby. It differs after a restore from a dump, whether
-- into another cluster, another database or the same database, and after pg_upgrade.
--
-- `is_copy` is for an archive that has no marker to compare with. In the original, OIDs ascend
-- from the database through the tables in the order of migration 001. pg_restore creates tables in
-- another order, and a database made from a template is newer than its tables.
CREATE FUNCTION store.load_identity(OUT archive_id text, OUT database_id text,
                                    OUT has_uploaded boolean, OUT has_marker boolean,
                                    OUT is_copy boolean) LANGUAGE sql AS $$
    UPDATE store_state SET archive_id = gen_random_uuid() WHERE archive_id IS NULL;
    SELECT archive_id::text,
           concat_ws('-', system_identifier, database.oid, 'store_state'::regclass::oid),
           sent > 0, has_marker,
           creation_order <> ARRAY(SELECT unnest(creation_order) ORDER BY 1)
    FROM store_state, outbox_totals, pg_control_system(), pg_database database,
         array_prepend(database.oid, '{schema_version, modes, worlds, seasons, fight_starts, builds,
                                       dropped_months}'::regclass[]::oid[]) creation_order
    WHERE datname = current_database()
$$;

-- Null unless uploads or queued deletions are refused.
CREATE FUNCTION store.get_refusal() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN access_level = 'none' THEN
            'uploads and deletions are refused: the store has no marker of this archive under '
            'S3_BUCKET and S3_PREFIX. Details stay in the outbox. Correct those settings, or run '
            '`chronicles store adopt --yes` if the location is the intended one'
        WHEN access_level = 'upload' AND EXISTS (SELECT FROM object_deletions) THEN
            'deletions are refused: this database does not own the store''s location, as after a '
            'restore or pg_upgrade. They stay queued. If no other database uses these objects, '
            'run `chronicles store adopt --yes`'
    END
    FROM store_state
$$;

-- Returns store.get_refusal().
CREATE FUNCTION store.record_access(p_level text, p_now timestamptz) RETURNS text
LANGUAGE sql AS $$
    UPDATE store_state SET access_level = p_level, has_marker = has_marker OR p_level <> 'none',
                           audited_at = coalesce(audited_at, p_now)
    WHERE access_level IS DISTINCT FROM p_level;
    SELECT store.get_refusal()
$$;

-- A few objects that the store should hold: of the newest and oldest fights, and queued deletions.
CREATE FUNCTION store.sample_objects() RETURNS SETOF store.uploaded_objects
LANGUAGE sql STABLE SET jit = off AS $$
    (SELECT * FROM store.uploaded_objects ORDER BY fight_id DESC LIMIT 8)
    UNION (SELECT * FROM store.uploaded_objects ORDER BY fight_id LIMIT 8)
    UNION (SELECT fight_id, world, started_at, revision, size, hash FROM object_deletions
           WHERE put_deadline IS NULL LIMIT 8)
$$;
