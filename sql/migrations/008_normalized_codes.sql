-- Converts stored codes to NFC, and merges the rows that then share a key. Rating the fights again
-- would miss what dropped months contributed, so the derived tables are converted too.
-- storage/postgres/normalized_codes.c provides the map. No statement here blocks a reader.
DO $$
DECLARE
    map CONSTANT jsonb := current_setting('chronicles.normalized_codes');
    table_name text;
    merged_board_ids integer[];
BEGIN
    IF map = '{}' THEN
        RETURN;
    END IF;
    CREATE FUNCTION pg_temp.to_nfc(p_map jsonb, p_code text) RETURNS text LANGUAGE sql IMMUTABLE
    RETURN coalesce(p_map ->> p_code, p_code);
    -- A value in the table `statements` has a version prefix of 27 characters.
    CREATE FUNCTION pg_temp.statement_to_nfc(p_map jsonb, p_statement text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN left(p_statement, 27) || pg_temp.to_nfc(p_map, substr(p_statement, 28));
    CREATE FUNCTION pg_temp.array_to_nfc(p_map jsonb, p_codes text[]) RETURNS text[]
    LANGUAGE sql IMMUTABLE
    RETURN (SELECT array_agg(pg_temp.to_nfc(p_map, code) ORDER BY position)
            FROM unnest(p_codes) WITH ORDINALITY item (code, position));

    -- Fights

    WITH old AS (DELETE FROM modes WHERE map ? code RETURNING *)
    INSERT INTO modes (code, kind) SELECT map ->> code, kind FROM old ON CONFLICT DO NOTHING;

    WITH changed_fights AS (
        UPDATE fights SET mode = pg_temp.to_nfc(map, mode),
                          opponent_id = pg_temp.to_nfc(map, opponent_id),
                          difficulty = pg_temp.to_nfc(map, difficulty)
        WHERE map ?| ARRAY[mode, opponent_id, difficulty] RETURNING id, started_at),
    changed_fighters AS (
        UPDATE fighters SET class = pg_temp.to_nfc(map, class), spec = pg_temp.to_nfc(map, spec)
        WHERE map ?| ARRAY[class, spec] RETURNING fight_id, started_at)
    INSERT INTO rating_queue (fight_id, started_at, queued_at, reason)
    SELECT id, started_at, now(), 'moderated'
    FROM (TABLE changed_fights UNION TABLE changed_fighters) changed
    -- 'moderated' is rated first, and a fight that is not rated yet would lose its events.
    WHERE (id, started_at) IN (SELECT fight_id, started_at FROM counted_fights);

    UPDATE fights SET participants = rebuilt.participants
    FROM (SELECT fight_id, started_at, array_send(array_agg(item ORDER BY slot, position))
          FROM fighters,
               unnest(ARRAY[hero_id, name, class, team::text])
                   WITH ORDINALITY items (item, position)
          WHERE slot < 10
            AND (fight_id, started_at) IN (SELECT fight_id, started_at FROM rating_queue)
          GROUP BY fight_id, started_at) rebuilt (fight_id, started_at, participants)
    WHERE fights.id = rebuilt.fight_id AND fights.started_at = rebuilt.started_at;

    -- Names

    FOREACH table_name IN ARRAY ARRAY['statements', 'retired_statements'] LOOP
        EXECUTE format($sql$
            UPDATE %I SET class = pg_temp.statement_to_nfc($1, class),
                          spec = pg_temp.statement_to_nfc($1, spec)
            WHERE $1 ?| ARRAY[substr(class, 28), substr(spec, 28)]$sql$, table_name) USING map;
        EXECUTE format($sql$
            WITH old AS (DELETE FROM %1$I WHERE kind = 'opponent' AND $1 ? id RETURNING *)
            INSERT INTO %1$I AS stored (world, kind, id, latest, name)
            SELECT world, kind, $1 ->> id, max(latest), max(name) FROM old GROUP BY 1, 2, 3
            ON CONFLICT (id, world, kind) DO UPDATE
                SET latest = greatest(stored.latest, excluded.latest),
                    name = greatest(stored.name, excluded.name)$sql$, table_name) USING map;
    END LOOP;
    UPDATE heroes SET class = pg_temp.to_nfc(map, class), spec = pg_temp.to_nfc(map, spec)
    WHERE map ?| ARRAY[class, spec];
    WITH old AS (DELETE FROM opponents WHERE map ? id RETURNING *)
    INSERT INTO opponents (world, id, name)
    SELECT world, id, nullif(substr(name, 28), '') FROM statements
    WHERE kind = 'opponent' AND (world, id) IN (SELECT world, map ->> id FROM old)
    ON CONFLICT (world, id) DO UPDATE SET name = excluded.name;
    UPDATE versions SET names = names + 1;

    -- Counts

    UPDATE counted_fights
    SET mode = pg_temp.to_nfc(map, mode), opponent_id = pg_temp.to_nfc(map, opponent_id),
        difficulty = pg_temp.to_nfc(map, difficulty), classes = pg_temp.array_to_nfc(map, classes),
        specs = pg_temp.array_to_nfc(map, specs)
    WHERE map ?| (ARRAY[mode, opponent_id, difficulty] || classes || specs);
    UPDATE retired_pvp SET mode = pg_temp.to_nfc(map, mode), class = pg_temp.to_nfc(map, class),
                           spec = pg_temp.to_nfc(map, spec)
    WHERE map ?| ARRAY[mode, class, spec];

    WITH old AS (DELETE FROM terms WHERE map ?| ARRAY[code, detail] RETURNING *)
    INSERT INTO terms AS stored (world, kind, code, detail, uses, retired_uses)
    SELECT world, kind, pg_temp.to_nfc(map, code), pg_temp.to_nfc(map, detail), sum(uses),
           sum(retired_uses)
    FROM old GROUP BY 1, 2, 3, 4
    ON CONFLICT (world, kind, code, detail) DO UPDATE
        SET uses = stored.uses + excluded.uses,
            retired_uses = stored.retired_uses + excluded.retired_uses;

    WITH old AS (DELETE FROM days WHERE map ? mode RETURNING *)
    INSERT INTO days AS stored (world, started_at, mode, fights, kills, heroes)
    SELECT world, started_at, map ->> mode, sum(fights), sum(kills), 0 FROM old GROUP BY 1, 2, 3
    ON CONFLICT (world, started_at, mode) DO UPDATE
        SET fights = stored.fights + excluded.fights, kills = stored.kills + excluded.kills;

    WITH old AS (DELETE FROM class_pvp WHERE map ?| ARRAY[mode, class, spec] RETURNING *)
    INSERT INTO class_pvp AS stored (world, season, class, spec, mode, wins, losses, draws)
    SELECT world, season, pg_temp.to_nfc(map, class), pg_temp.to_nfc(map, spec),
           pg_temp.to_nfc(map, mode), sum(wins), sum(losses), sum(draws)
    FROM old GROUP BY 1, 2, 3, 4, 5
    ON CONFLICT (world, season, class, spec, mode) DO UPDATE
        SET wins = stored.wins + excluded.wins, losses = stored.losses + excluded.losses,
            draws = stored.draws + excluded.draws;

    WITH old AS (DELETE FROM hero_pvp WHERE map ? mode RETURNING *)
    INSERT INTO hero_pvp AS stored (hero_id, world, season, mode, wins, losses, draws)
    SELECT hero_id, world, season, map ->> mode, sum(wins), sum(losses), sum(draws)
    FROM old GROUP BY 1, 2, 3, 4
    ON CONFLICT (hero_id, world, season, mode) DO UPDATE
        SET wins = stored.wins + excluded.wins, losses = stored.losses + excluded.losses,
            draws = stored.draws + excluded.draws;

    -- Boards. The holder of world_first is an opponent's code.

    UPDATE retired_results
    SET opponent_id = pg_temp.to_nfc(map, opponent_id),
        difficulty = pg_temp.to_nfc(map, difficulty),
        class = pg_temp.to_nfc(map, class), spec = pg_temp.to_nfc(map, spec),
        holder = CASE metric WHEN 'world_first' THEN pg_temp.to_nfc(map, holder) ELSE holder END
    WHERE map ?| ARRAY[opponent_id, difficulty, class, spec];
    UPDATE events
    SET opponent_id = pg_temp.to_nfc(map, opponent_id),
        difficulty = pg_temp.to_nfc(map, difficulty),
        holder = CASE metric WHEN 'world_first' THEN pg_temp.to_nfc(map, holder) ELSE holder END
    WHERE map ?| ARRAY[opponent_id, difficulty];
    UPDATE entries SET class = pg_temp.to_nfc(map, class), spec = pg_temp.to_nfc(map, spec)
    WHERE map ?| ARRAY[class, spec];

    CREATE TEMPORARY TABLE old_boards (LIKE boards) ON COMMIT DROP;
    WITH old AS (
        DELETE FROM boards WHERE map ?| ARRAY[opponent_id, difficulty, class, spec] RETURNING *)
    INSERT INTO old_boards TABLE old;
    UPDATE old_boards
    SET opponent_id = pg_temp.to_nfc(map, opponent_id),
        difficulty = pg_temp.to_nfc(map, difficulty),
        class = pg_temp.to_nfc(map, class), spec = pg_temp.to_nfc(map, spec);
    WITH merged AS (
        INSERT INTO boards AS stored (world, season, class, band, opponent_id, difficulty, metric,
                                    spec, updated_at, quantiles)
        SELECT world, season, class, band, opponent_id, difficulty, metric, spec, max(updated_at),
               max(quantiles)
        FROM old_boards GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
        ON CONFLICT (world, season, class, band, opponent_id, difficulty, metric, spec) DO UPDATE
            SET updated_at = greatest(stored.updated_at, excluded.updated_at),
                quantiles = coalesce(stored.quantiles, excluded.quantiles)
        RETURNING id)
    SELECT array_agg(id) INTO merged_board_ids FROM merged;

    WITH old AS (DELETE FROM entries WHERE board_id IN (SELECT id FROM old_boards) RETURNING *)
    INSERT INTO entries AS stored (board_id, holder, cost, ended_at, fight_id, item_level, turns,
                                 class, spec, guild_id)
    SELECT DISTINCT ON (1, 2) boards.id,
           CASE metric WHEN 'world_first' THEN opponent_id ELSE holder END, cost, ended_at,
           fight_id, item_level, turns, old.class, old.spec, guild_id
    FROM old_boards
    JOIN boards USING (world, season, class, band, opponent_id, difficulty, metric, spec)
    JOIN old ON old.board_id = old_boards.id
    ORDER BY 1, 2, cost, ended_at, fight_id
    ON CONFLICT (holder, board_id) DO UPDATE
        SET (cost, ended_at, fight_id, item_level, turns, class, spec, guild_id) = (
            excluded.cost, excluded.ended_at, excluded.fight_id, excluded.item_level,
            excluded.turns, excluded.class, excluded.spec, excluded.guild_id)
        WHERE (excluded.cost, excluded.ended_at, excluded.fight_id)
            < (stored.cost, stored.ended_at, stored.fight_id);
    UPDATE boards SET total = (SELECT count(*) FROM entries WHERE board_id = id)
    WHERE id = ANY (merged_board_ids);

    DELETE FROM milestones
    WHERE board_id IN (SELECT id FROM old_boards UNION ALL SELECT unnest(merged_board_ids));
    INSERT INTO milestones (board_id, position, cost, ended_at, fight_id, holder)
    SELECT unnest(merged_board_ids), 0, -9223372036854775807, '-infinity', 0, ''
    UNION ALL
    SELECT * FROM (
        SELECT board_id, row_number() OVER in_order - 1 AS position, cost, ended_at, fight_id,
               holder
        FROM entries WHERE board_id = ANY (merged_board_ids)
        WINDOW in_order AS (PARTITION BY board_id ORDER BY cost, ended_at, fight_id, holder)) ranked
    WHERE position > 0 AND position % 128 = 0;

    DELETE FROM changed_boards WHERE board_id IN (SELECT id FROM old_boards);
    INSERT INTO changed_boards
    SELECT id FROM boards WHERE id = ANY (merged_board_ids) AND quantiles IS NOT NULL
    ON CONFLICT DO NOTHING;

    DROP FUNCTION pg_temp.array_to_nfc, pg_temp.statement_to_nfc, pg_temp.to_nfc;
END $$;
