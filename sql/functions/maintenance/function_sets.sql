-- The previous release keeps its functions, for the daemons that have not restarted yet. Older ones
-- are dropped, or left to the next `migrate` if pg_dump has locked their tables.
CREATE FUNCTION maintenance.drop_outdated_function_sets() RETURNS void LANGUAGE plpgsql
SET lock_timeout = '100ms' AS $$
DECLARE
    outdated_digest text;
    outdated_schema regnamespace;
BEGIN
    FOR outdated_digest IN SELECT digest FROM function_sets ORDER BY install_order DESC OFFSET 2
    LOOP
        DELETE FROM function_sets WHERE digest = outdated_digest;
        FOR outdated_schema IN SELECT schema_id FROM common.list_schemas(outdated_digest) LOOP
            EXECUTE format('DROP SCHEMA %s CASCADE', outdated_schema);
        END LOOP;
    END LOOP;
EXCEPTION WHEN lock_not_available THEN
    NULL;
END $$;

-- Makes this release the current one, and returns whether it was not.
CREATE FUNCTION maintenance.activate_function_set() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    was_current boolean := common.is_current_release();
BEGIN
    INSERT INTO function_sets (digest, install_order)
    SELECT '@DIGEST@', coalesce(max(install_order), 0) + 1 FROM function_sets HAVING NOT was_current
    ON CONFLICT (digest) DO UPDATE SET install_order = excluded.install_order;
    PERFORM maintenance.drop_outdated_function_sets();
    RETURN NOT was_current;
END $$;
