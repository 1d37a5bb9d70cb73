-- Deletes the rows that merges have changed, which the writer then copies again, and queues those
-- fights for rating. `p_with_fighters` and `p_with_details` hold a fight's id where that part of it
-- is replaced too, and otherwise null.
CREATE FUNCTION writer.retract_fights(p_ids bigint[], p_starts timestamptz[],
                                      p_with_fighters bigint[], p_with_details bigint[],
                                      p_now timestamptz)
RETURNS void LANGUAGE plpgsql SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET enable_material = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    PERFORM store.discard_details(id, start)
    FROM unnest(p_with_details, p_starts) target (id, start) WHERE id IS NOT NULL;

    INSERT INTO rating_queue (fight_id, started_at, queued_at, reason, displaced_heroes,
                              displaced_guilds)
    SELECT id, start, p_now, 'merged', heroes, guilds
    FROM unnest(p_ids, p_starts, p_with_fighters) target (id, start, replaced),
         LATERAL (SELECT array_agg(hero_id) FILTER (WHERE hero_id IS NOT NULL),
                         array_agg(guild_id) FILTER (WHERE first_of_guild)
                  FROM fighters WHERE fight_id = replaced AND started_at = start)
             displaced (heroes, guilds);

    DELETE FROM fighters USING unnest(p_with_fighters, p_starts) target (id, start)
    WHERE fight_id = target.id AND started_at = start;
    DELETE FROM fights USING unnest(p_ids, p_starts) target (id, start)
    WHERE fights.id = target.id AND started_at = start;
END $$;
