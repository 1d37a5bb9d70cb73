-- `work` reads the stored objects in a slow rotation, and records those that are missing.

-- worker/object_rows.c reads these columns.
CREATE VIEW store.uploaded_objects AS
SELECT id AS fight_id, world, started_at, details_revision AS revision, details_size AS size,
       details_hash AS hash
FROM fights
WHERE details_hash IS NOT NULL AND NOT details_lost
  AND NOT EXISTS (SELECT FROM outbox WHERE fight_id = fights.id);

-- Returns the next 32 objects every 5 minutes, across all copies of `work`, and otherwise none. One
-- call examines at most 2,000 fights. The SET clause forces index scans, as in lease.sql.
CREATE FUNCTION store.lease_audit_jobs(p_now timestamptz) RETURNS SETOF store.uploaded_objects
LANGUAGE plpgsql SET jit = off SET enable_seqscan = off AS $$
DECLARE
    after_id bigint;
    last_id bigint;
    objects store.uploaded_objects[];
BEGIN
    UPDATE store_state SET audited_at = p_now
    WHERE audited_at NOT BETWEEN p_now - interval '5 minutes' AND p_now + interval '5 minutes'
    RETURNING audit_last_id INTO after_id;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    SELECT max(id) INTO last_id
    FROM (SELECT id FROM fight_starts WHERE id > after_id ORDER BY id LIMIT 2000) candidates;
    objects := ARRAY(SELECT object FROM store.uploaded_objects object
                     WHERE fight_id > after_id AND fight_id <= last_id ORDER BY fight_id LIMIT 32);
    last_id := coalesce((objects[32]).fight_id, last_id);
    UPDATE store_state
    SET audit_last_id = CASE WHEN EXISTS (SELECT FROM fight_starts WHERE id > last_id)
                             THEN last_id ELSE -1 END;
    RETURN QUERY SELECT * FROM unnest(objects);
END $$;

-- An object that stays missing keeps its first `found_at`. One whose details were replaced or
-- dropped during the read is not recorded.
CREATE FUNCTION store.complete_audit(
    p_fight_id bigint, p_revision bigint, p_outcome text, p_now timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM missing_details
    WHERE fight_id = p_fight_id AND (p_outcome = 'succeeded' OR revision < p_revision);
    IF p_outcome = 'missing' THEN
        INSERT INTO missing_details (fight_id, started_at, found_at, revision)
        SELECT fight_id, started_at, p_now, revision FROM store.uploaded_objects
        WHERE fight_id = p_fight_id AND revision = p_revision
          AND started_at = (SELECT started_at FROM fight_starts WHERE id = p_fight_id)
        ON CONFLICT DO NOTHING;
    END IF;
END $$;
