-- Adds the worlds of new fights, and returns the first of `p_count` consecutive unused ids. They
-- and all later ones are above `p_above_id`.
CREATE FUNCTION writer.allocate_fight_ids(p_world_ids text[], p_count bigint, p_above_id bigint)
RETURNS bigint LANGUAGE plpgsql SET jit = off SET enable_seqscan = off AS $$
DECLARE
    first_id bigint;
    used_id bigint;
BEGIN
    PERFORM common.lock_fights();
    INSERT INTO worlds SELECT DISTINCT unnest(p_world_ids) ON CONFLICT DO NOTHING;
    first_id := greatest(nextval('fight_ids'), p_above_id + 1);
    -- Imported ids above 2^62 do not advance the sequence, so it may reach one of them.
    LOOP
        SELECT max(id) INTO used_id FROM fight_starts
        WHERE id >= first_id AND id < first_id + p_count;
        EXIT WHEN used_id IS NULL;
        first_id := used_id + 1;
    END LOOP;
    PERFORM setval('fight_ids', first_id + p_count, false);
    RETURN first_id;
END $$;
