COPY fight_starts (id, started_at)
FROM STDIN (FORMAT binary)
