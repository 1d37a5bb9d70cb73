-- Discards a fight's details: deletes them from the outbox, and queues the deletion of their object
-- unless no upload was ever attempted. The caller holds common.lock_fights(), and updates the
-- fight's row afterwards. The SET clause forces index scans, as in lease.sql.
CREATE FUNCTION store.discard_details(p_fight_id bigint, p_started_at timestamptz) RETURNS void
LANGUAGE plpgsql SET jit = off SET enable_seqscan = off AS $$
BEGIN
    WITH uploads AS (DELETE FROM outbox WHERE fight_id = p_fight_id RETURNING put_deadline)
    INSERT INTO object_deletions (fight_id, started_at, revision, world, size, hash, put_deadline)
    SELECT id, started_at, details_revision, world, details_size, details_hash,
           (SELECT max(put_deadline) FROM uploads)
    FROM fights
    WHERE id = p_fight_id AND started_at = p_started_at
      AND details_hash IS NOT NULL AND NOT details_lost
      AND NOT EXISTS (SELECT FROM uploads WHERE put_deadline IS NULL)
    ON CONFLICT DO NOTHING;
END $$;

-- Discards the details of a whole month, before its partitions are dropped. The caller holds
-- common.lock_fights(). A custom plan prunes the other months' partitions.
CREATE FUNCTION store.discard_month_details(p_month timestamptz) RETURNS void
LANGUAGE plpgsql SET jit = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    next_month timestamptz := common.get_month_start(p_month, 1);
BEGIN
    -- A union and not a join, whose plan would depend on the outbox's unreliable statistics.
    WITH uploads AS (DELETE FROM outbox WHERE started_at >= p_month AND started_at < next_month
                     RETURNING fight_id, put_deadline)
    INSERT INTO object_deletions (fight_id, started_at, revision, world, size, hash, put_deadline)
    SELECT id, started_at, details_revision, world, details_size, details_hash, upload_put_deadline
    FROM (SELECT *, max(put_deadline) OVER fight AS upload_put_deadline,
                 bool_or(is_unattempted) OVER fight AS is_upload_unattempted
          FROM (SELECT id, started_at, details_revision, world, details_size, details_hash,
                       NULL::timestamptz AS put_deadline, false AS is_unattempted
                FROM fights WHERE started_at >= p_month AND started_at < next_month
                              AND NOT details_lost
                UNION ALL
                SELECT fight_id, NULL, NULL, NULL, NULL, NULL, put_deadline, put_deadline IS NULL
                FROM uploads) fights_and_uploads
          WINDOW fight AS (PARTITION BY id)) paired
    WHERE details_hash IS NOT NULL AND NOT is_upload_unattempted
    ON CONFLICT DO NOTHING;
END $$;

-- Discards the oldest details beyond `p_max_rows` (OUTBOX_LIMIT), at most 1,000 per call. Returns
-- the number of details lost.
CREATE FUNCTION store.trim_outbox(p_max_rows bigint, p_now timestamptz) RETURNS bigint
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    lost_count bigint := 0;
    oldest record;
BEGIN
    IF (SELECT count(*) FROM outbox) <= p_max_rows THEN
        RETURN 0;
    END IF;
    PERFORM common.lock_fights();
    -- Resent details are deleted first and do not count as lost: they were uploaded before.
    DELETE FROM outbox
    WHERE ctid = ANY (ARRAY(SELECT ctid FROM outbox WHERE is_verification
                            ORDER BY queued_at, fight_id
                            LIMIT greatest((SELECT count(*) FROM outbox) - p_max_rows, 0)));
    FOR oldest IN SELECT fight_id, started_at FROM outbox WHERE NOT is_verification
                  ORDER BY queued_at, fight_id
                  LIMIT least(greatest((SELECT count(*) FROM outbox) - p_max_rows, 0), 1000) LOOP
        -- The upload may have completed since the loop's snapshot.
        PERFORM FROM outbox WHERE fight_id = oldest.fight_id FOR UPDATE;
        CONTINUE WHEN NOT FOUND;
        PERFORM store.discard_details(oldest.fight_id, oldest.started_at);
        UPDATE fights SET details_lost = true
        WHERE id = oldest.fight_id AND started_at = oldest.started_at;
        lost_count := lost_count + 1;
    END LOOP;
    PERFORM maintenance.increment_counters(
        'loss', '{details_over_outbox_limit}', ARRAY[lost_count], p_now);
    RETURN lost_count;
END $$;
