-- How often a world uses each mode, each opponent and difficulty, and each class and spec.

CREATE FUNCTION ratings.get_code_usage_rows(p_fight fight_contributions)
RETURNS TABLE (world text, kind text, code text, subcode text, use_count integer)
LANGUAGE sql IMMUTABLE AS $$
    SELECT p_fight.world, coalesce(kind, 'class'), code, coalesce(subcode, ''), 1
    FROM (SELECT unnest('{mode,opponent}'::text[]),
                 unnest(ARRAY[p_fight.mode, p_fight.opponent_id] || p_fight.classes),
                 unnest(ARRAY[NULL, p_fight.difficulty] || p_fight.specs))
             used (kind, code, subcode)
    WHERE code IS NOT NULL
$$;

SELECT ratings.register_sum('code_usage', 'code_usage', 'ratings.get_code_usage_rows');
