COPY outbox (fight_id, started_at, queued_at, revision, world, body, is_verification, put_deadline)
FROM STDIN (FORMAT binary)
