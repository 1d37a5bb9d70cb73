COPY rating_queue (fight_id, started_at, queued_at, reason)
FROM STDIN (FORMAT binary)
