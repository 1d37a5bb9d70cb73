-- PvP outcomes by hero.

CREATE FUNCTION ratings.get_hero_pvp_rows(p_fight fight_contributions)
RETURNS TABLE (world text, season integer, mode text, hero_id text, wins integer, losses integer,
               draws integer)
LANGUAGE sql IMMUTABLE AS $$
    SELECT p_fight.world, p_fight.season, p_fight.mode, hero_id,
           (outcome = 'win')::integer, (outcome = 'loss')::integer, (outcome = 'draw')::integer
    FROM (SELECT unnest(p_fight.hero_ids), unnest(p_fight.outcomes)
          WHERE p_fight.outcomes IS NOT NULL) appearance (hero_id, outcome)
$$;

SELECT ratings.register_sum('hero_pvp', 'hero_pvp', 'ratings.get_hero_pvp_rows');
