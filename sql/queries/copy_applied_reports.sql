COPY applied_reports (fight_id, started_at, digest)
FROM STDIN (FORMAT binary)
