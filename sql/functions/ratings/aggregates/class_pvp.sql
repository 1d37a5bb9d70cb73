-- PvP outcomes by class and spec.

CREATE FUNCTION ratings.get_class_pvp_rows(p_fight fight_contributions)
RETURNS TABLE (world text, season integer, mode text, class text, spec text, wins integer,
               losses integer, draws integer)
LANGUAGE sql IMMUTABLE AS $$
    SELECT p_fight.world, p_fight.season, p_fight.mode, coalesce(class, ''), coalesce(spec, ''),
           (outcome = 'win')::integer, (outcome = 'loss')::integer, (outcome = 'draw')::integer
    FROM (SELECT unnest(p_fight.classes), unnest(p_fight.specs), unnest(p_fight.outcomes)
          WHERE p_fight.outcomes IS NOT NULL) appearance (class, spec, outcome)
$$;

SELECT ratings.register_sum('class_pvp', 'class_pvp', 'ratings.get_class_pvp_rows');
