COPY merge_keys (fight_id, started_at, digest)
FROM STDIN (FORMAT binary)
