CREATE FUNCTION intake.get_outbox_counts(OUT sent_count bigint, OUT waiting_count bigint)
LANGUAGE sql STABLE SET jit = off AS $$
    SELECT (SELECT sent FROM outbox_totals), (SELECT count(*) FROM outbox)
$$;
