DO $$
BEGIN
    IF current_setting('server_version_num')::integer < 150000 THEN
        RAISE 'Chronicles needs PostgreSQL 15 or later';
    -- SQL_ASCII keeps whatever bytes it is given.
    ELSIF current_setting('server_encoding') NOT IN ('UTF8', 'SQL_ASCII') THEN
        RAISE 'the database''s encoding is %, which cannot hold every name: create it with UTF8',
            current_setting('server_encoding');
    END IF;
END $$;
