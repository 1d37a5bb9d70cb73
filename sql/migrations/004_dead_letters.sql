-- Feed messages that could not be recorded. They never passed the allow-list, so the reader role
-- must get no grant on this table. intake.keep_dead_letters bounds it.
CREATE TABLE dead_letters (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    received_at timestamptz NOT NULL,
    reason text NOT NULL,
    frame bytea NOT NULL    -- as it arrived
);
-- It is packed already.
ALTER TABLE dead_letters ALTER frame SET STORAGE EXTERNAL;
