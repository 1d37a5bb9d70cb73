-- Dead letters also come from HTTP and from `import`. For those, `frame` holds the packet's text,
-- gzipped. It is empty where the packet was too large to store.
ALTER TABLE dead_letters
    ADD origin text NOT NULL DEFAULT 'feed' CHECK (origin IN ('http', 'feed', 'import')),
    -- Of the packet without its ignored fields. Null in the rows of 0.1.0, which keep those fields.
    ADD digest bytea UNIQUE,
    -- The rows of 0.1.0 count their 30 days from this migration.
    ADD expires_at timestamptz NOT NULL DEFAULT now() + interval '720 hours';

-- For eviction and the count of recent letters, and for expiry.
CREATE INDEX dead_letters_received_at ON dead_letters (received_at, id);
CREATE INDEX dead_letters_expires_at ON dead_letters (expires_at);

-- 320 bytes approximate the tuple header, the other columns and the four index entries.
CREATE FUNCTION get_dead_letter_bytes(p_reason text, p_frame bytea) RETURNS integer
LANGUAGE sql IMMUTABLE RETURN octet_length(p_reason) + octet_length(p_frame) + 320;

-- One row, kept by triggers, so that checking the size limit does not scan dead_letters.
CREATE TABLE dead_letter_totals (
    is_singleton boolean PRIMARY KEY DEFAULT true CHECK (is_singleton),
    letter_count bigint NOT NULL,
    byte_count bigint NOT NULL
);
INSERT INTO dead_letter_totals (letter_count, byte_count)
SELECT count(*), coalesce(sum(get_dead_letter_bytes(reason, frame)), 0) FROM dead_letters;

CREATE FUNCTION update_dead_letter_totals() RETURNS trigger LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    letter_delta bigint := 0;
    byte_delta bigint := 0;
BEGIN
    IF TG_OP IN ('INSERT', 'UPDATE') THEN
        SELECT count(*), coalesce(sum(get_dead_letter_bytes(reason, frame)), 0)
        INTO letter_delta, byte_delta FROM new_rows;
    END IF;
    IF TG_OP IN ('UPDATE', 'DELETE') THEN
        SELECT letter_delta - count(*),
               byte_delta - coalesce(sum(get_dead_letter_bytes(reason, frame)), 0)
        INTO letter_delta, byte_delta FROM old_rows;
    END IF;
    IF TG_OP = 'TRUNCATE' THEN
        UPDATE dead_letter_totals SET letter_count = 0, byte_count = 0;
    ELSIF byte_delta <> 0 THEN
        UPDATE dead_letter_totals
        SET letter_count = letter_count + letter_delta, byte_count = byte_count + byte_delta;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER totals_after_insert AFTER INSERT ON dead_letters
    REFERENCING NEW TABLE AS new_rows EXECUTE FUNCTION update_dead_letter_totals();
CREATE TRIGGER totals_after_update AFTER UPDATE ON dead_letters
    REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
    EXECUTE FUNCTION update_dead_letter_totals();
CREATE TRIGGER totals_after_delete AFTER DELETE ON dead_letters
    REFERENCING OLD TABLE AS old_rows EXECUTE FUNCTION update_dead_letter_totals();
CREATE TRIGGER totals_after_truncate AFTER TRUNCATE ON dead_letters
    EXECUTE FUNCTION update_dead_letter_totals();
