-- Adds p_counts to the counters that `status` shows. Senders choose the names of ignored fields, so
-- once a kind has 200 names, new names count as "(other)".
CREATE FUNCTION maintenance.increment_counters(p_kind text, p_names text[], p_counts bigint[],
                                               p_now timestamptz)
RETURNS void LANGUAGE sql AS $$
    INSERT INTO persistent_counters AS counter (kind, name, count, last_seen_at)
    SELECT p_kind, CASE WHEN is_stored OR position <= free_count THEN name ELSE '(other)' END,
           sum(count), p_now
    FROM (SELECT delta.name, delta.count, stored.name IS NOT NULL AS is_stored,
                 row_number() OVER (PARTITION BY stored.name IS NULL) AS position
          FROM unnest(p_names, p_counts) delta (name, count)
          LEFT JOIN persistent_counters stored ON stored.kind = p_kind AND stored.name = delta.name
          WHERE delta.count > 0) deltas,
         (SELECT 200 - count(*) AS free_count FROM persistent_counters WHERE kind = p_kind) capacity
    GROUP BY 2 ORDER BY 2
    ON CONFLICT (kind, name) DO UPDATE
        SET count = counter.count + excluded.count, last_seen_at = excluded.last_seen_at
$$;
