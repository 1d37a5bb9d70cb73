-- Two rules change: a kill with a banned hero on team 1 is no guild's kill, and a draw is a draw
-- for team 0 too. The fights that they affect are queued, so `work` corrects the ratings.

CREATE INDEX heroes_banned_idx ON heroes (world, id) WHERE banned;

-- Team 1 of the kill, in the results of guilds and opponents. Of a month that is already dropped,
-- only the heroes whose own best result was in that kill are known.
ALTER TABLE retired_results ADD hero_ids text[] COLLATE "C";
CREATE TEMPORARY TABLE known_teams ON COMMIT DROP AS
SELECT fight_id, array_agg(DISTINCT holder) AS hero_ids
FROM (SELECT fight_id, holder FROM retired_results WHERE kind = 'hero'
      UNION ALL SELECT fight_id, holder FROM events WHERE value IS NOT NULL) members
GROUP BY fight_id;
UPDATE retired_results SET hero_ids = known_teams.hero_ids FROM known_teams
WHERE kind <> 'hero' AND retired_results.fight_id = known_teams.fight_id;
CREATE INDEX result_rollups_hero_ids_idx ON retired_results USING gin (hero_ids)
    WHERE kind = 'guild';

-- The results that the events of dropped months announce.
CREATE TABLE event_result_rollups (LIKE retired_results);
INSERT INTO event_result_rollups (world, kind, holder, season, opponent_id, difficulty, metric,
                                  cost, started_at, ended_at, fight_id, guild_id, hero_ids)
SELECT world,
       CASE metric WHEN 'first_kill' THEN 'guild' WHEN 'world_first' THEN 'opponent'
                   ELSE 'hero' END,
       holder, 0, opponent_id, difficulty, metric, coalesce(-value, 0), started_at, ended_at,
       fight_id, guild_id, CASE WHEN value IS NULL THEN hero_ids END
FROM events JOIN fight_starts ON fight_starts.id = fight_id LEFT JOIN known_teams USING (fight_id)
WHERE NOT unranked
  AND NOT EXISTS (SELECT FROM fights WHERE id = fight_id AND started_at = fight_starts.started_at);
CREATE INDEX ON event_result_rollups (fight_id);
CREATE INDEX ON event_result_rollups (world);

-- A dropped fight has no fighters, so `displaced_guilds` names the guild to recompute.
INSERT INTO rating_queue (fight_id, started_at, queued_at, reason, displaced_guilds)
SELECT fight_id, started_at, now(), 'moderated', guild_ids FROM (
    SELECT fight_id, started_at, NULL::text[] AS guild_ids
    FROM heroes JOIN fighters ON hero_id = heroes.id AND fighters.world = heroes.world
    JOIN counted_fights USING (fight_id, started_at)
    WHERE banned AND team = 1 AND is_kill
    UNION
    SELECT fight_id, started_at, ARRAY[result.guild_id]
    FROM (TABLE retired_results UNION ALL TABLE event_result_rollups) result
    CROSS JOIN unnest(hero_ids) hero_id
    JOIN heroes ON heroes.id = hero_id AND heroes.world = result.world
    WHERE banned AND result.guild_id IS NOT NULL
    UNION
    SELECT fight_id, started_at, NULL FROM counted_fights
    WHERE outcomes @> '{win}'
      AND (fight_id, started_at) IN (SELECT id, started_at FROM fights WHERE winner = 0)) affected;
