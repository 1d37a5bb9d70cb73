-- A stored fight that a packet may report. `digest` is the merge key or the report digest that led
-- to it, and is null for a fight that was found by id.
CREATE TYPE writer.candidate AS (digest bytea, fight_id bigint, started_at timestamptz,
                                 insert_order bigint);

-- The arrays have an item for each lookup. A lookup finds the fight with its stated id, and the
-- fight that its report was applied to or else the nearest fights with its key: `p_limit` on each
-- side of its start. With an `only_id`, the key matches no other fight.
CREATE FUNCTION writer.find_candidates(
    p_merge_keys bytea[], p_report_digests bytea[], p_starts timestamptz[], p_stated_ids bigint[],
    p_only_ids bigint[], p_limit bigint)
RETURNS SETOF writer.candidate
LANGUAGE plpgsql STABLE SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT DISTINCT candidate.*
    FROM unnest(p_merge_keys, p_report_digests, p_starts, p_stated_ids, p_only_ids)
        lookup (merge_key, report_digest, start, stated_id, only_id)
    LEFT JOIN LATERAL (SELECT * FROM applied_reports WHERE digest = report_digest LIMIT 1) applied
        ON true,
    LATERAL (
        SELECT applied.digest, applied.fight_id, applied.started_at, NULL::bigint
        WHERE applied.digest IS NOT NULL
        UNION ALL
        SELECT NULL, id, started_at, NULL FROM fight_starts
        WHERE stated_id IS NOT NULL AND id = stated_id
        UNION ALL
        SELECT digest, fight_id, started_at, insert_order FROM merge_keys
        WHERE only_id IS NOT NULL AND (digest, started_at, fight_id) = (merge_key, start, only_id)
        UNION ALL
        (SELECT digest, fight_id, started_at, insert_order FROM merge_keys
         WHERE applied.digest IS NULL AND only_id IS NULL AND digest = merge_key
           AND started_at >= start AND started_at <= start + interval '72 hours'
         ORDER BY started_at, fight_id LIMIT p_limit)
        UNION ALL
        (SELECT digest, fight_id, started_at, insert_order FROM merge_keys
         WHERE applied.digest IS NULL AND only_id IS NULL AND digest = merge_key
           AND started_at < start AND started_at >= start - interval '72 hours'
         ORDER BY started_at DESC, fight_id DESC LIMIT p_limit)) candidate;
END $$;

-- For keys with more fights than writer.find_candidates returns: those with the key among each
-- hero's nearest fights, `p_limit` on each side of the start.
CREATE FUNCTION writer.find_candidates_by_hero(
    p_merge_keys bytea[], p_worlds text[], p_hero_ids text[], p_starts timestamptz[],
    p_limit bigint)
RETURNS SETOF writer.candidate
LANGUAGE plpgsql STABLE SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT key_match.*
    FROM (SELECT DISTINCT merge_key, nearest.*
          FROM unnest(p_merge_keys, p_worlds, p_hero_ids, p_starts)
              lookup (merge_key, world_id, hero, start),
          LATERAL (
              (SELECT fight_id, started_at FROM fighters
               WHERE hero_id = hero AND world = world_id
                 AND started_at >= start AND started_at <= start + interval '72 hours'
               ORDER BY started_at, fight_id LIMIT p_limit)
              UNION ALL
              (SELECT fight_id, started_at FROM fighters
               WHERE hero_id = hero AND world = world_id
                 AND started_at < start AND started_at >= start - interval '72 hours'
               ORDER BY started_at DESC, fight_id DESC LIMIT p_limit)) nearest) fight,
    LATERAL (SELECT digest, fight_id, started_at, insert_order FROM merge_keys
             WHERE (digest, started_at, fight_id) = (merge_key, fight.started_at, fight.fight_id)
             LIMIT 1) key_match;
END $$;

-- tools/embed expands the column lists from storage/postgres/fight_fields.h.
CREATE TYPE writer.fight_fields AS (@FIGHT_COLUMN_DEFINITIONS@);
CREATE TYPE writer.fighter_fields AS (@FIGHTER_COLUMN_DEFINITIONS@);

-- Each array has one item for each fighter, in slot order.
CREATE TYPE writer.stored_fight AS (
    id bigint, fight_fields writer.fight_fields, difficulty_is_explicit boolean, unranked boolean,
    packet_revision bigint, is_replaced boolean, first_report_hash bigint,
    details_revision integer, details_size integer, details_hash bytea, details_lost boolean,
    details_extra_sections text, has_outbox_row boolean, fighter_fields writer.fighter_fields[],
    has_default_team boolean[], has_default_boss_damage boolean[]);

-- A fight of a dropped month has no row. LIMIT 1 keeps each lookup a separate index probe.
CREATE FUNCTION writer.load_fights(p_ids bigint[], p_starts timestamptz[])
RETURNS SETOF writer.stored_fight
LANGUAGE plpgsql STABLE SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT fight.*, (SELECT true FROM outbox WHERE fight_id = lookup.id LIMIT 1), fighter_arrays.*
    FROM unnest(p_ids, p_starts) lookup (id, start),
    LATERAL (SELECT id, ROW(@FIGHT_COLUMNS@)::writer.fight_fields, difficulty_is_explicit, unranked,
                    packet_revision, is_replaced, first_report_hash, details_revision, details_size,
                    details_hash, details_lost, details_extra_sections
             FROM fights WHERE id = lookup.id AND started_at = lookup.start LIMIT 1) fight,
    LATERAL (SELECT array_agg(ROW(@FIGHTER_COLUMNS@)::writer.fighter_fields ORDER BY slot),
                    array_agg(has_default_team ORDER BY slot),
                    array_agg(has_default_boss_damage ORDER BY slot)
             FROM fighters WHERE fight_id = lookup.id AND started_at = lookup.start) fighter_arrays;
END $$;

CREATE FUNCTION writer.find_builds(p_fingerprints bigint[]) RETURNS SETOF builds
LANGUAGE plpgsql STABLE SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT * FROM builds WHERE fingerprint = ANY (p_fingerprints);
END $$;
