-- Partition DDL needs ACCESS EXCLUSIVE locks, and a waiting request for one blocks every later
-- reader. These functions bound that wait. They raise lock_not_available.

-- Waits, without requesting a table lock, until the transactions that use the monthly tables have
-- ended. It fails after 500 ms, so a long one such as pg_dump's delays no reader.
CREATE FUNCTION maintenance.wait_for_table_users() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + interval '500 ms';
    transactions text[];
BEGIN
    LOOP
        transactions := ARRAY(
            SELECT virtualtransaction FROM pg_locks
            WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
              AND relation = ANY (maintenance.list_monthly_tables()::regclass[])
              AND pid IS DISTINCT FROM pg_backend_pid()
              AND (transactions IS NULL OR virtualtransaction = ANY (transactions)));
        EXIT WHEN transactions = '{}';
        IF clock_timestamp() > deadline THEN
            RAISE lock_not_available
            USING MESSAGE = 'a long transaction, such as pg_dump, is using the monthly tables';
        END IF;
        PERFORM pg_sleep(0.01);
    END LOOP;
END $$;

-- Locks the parents, the default partitions and the partitions of `p_months` until the commit,
-- which must follow soon. The caller holds both advisory locks. An attempt blocks readers for at
-- most 150 ms, and a failed one releases its locks before the delay.
CREATE FUNCTION maintenance.lock_monthly_tables(p_months timestamptz[]) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '3s' AS $$
DECLARE
    partitions text[] := ARRAY(
        SELECT parent || '_default' FROM unnest(maintenance.list_monthly_tables()) parent
        UNION ALL SELECT maintenance.get_partition_name(parent, month)
                  FROM unnest(maintenance.list_monthly_tables()) parent, unnest(p_months) month);
    table_name text;
    deadline timestamptz;
BEGIN
    -- Otherwise the commit would hold the locks for as long as a synchronous standby is down.
    SET LOCAL synchronous_commit = local;
    -- This mode blocks no reader, and waits past deadlock_timeout, which cancels an autovacuum.
    EXECUTE format('LOCK TABLE %s IN SHARE UPDATE EXCLUSIVE MODE',
                   array_to_string(partitions, ', '));
    FOR attempt IN 1 .. 5 LOOP
        PERFORM maintenance.wait_for_table_users();
        deadline := clock_timestamp() + interval '150 ms';
        BEGIN
            FOREACH table_name IN ARRAY maintenance.list_monthly_tables() || partitions LOOP
                PERFORM set_config('lock_timeout', greatest(
                    1000 * date_part('epoch', deadline - clock_timestamp()), 1)::integer::text,
                    true);
                EXECUTE format('LOCK TABLE ONLY %I', table_name);
            END LOOP;
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            NULL;
        END;
        PERFORM pg_sleep(0.3);
    END LOOP;
    RAISE lock_not_available USING MESSAGE = 'the monthly tables could not be locked within 150 ms';
END $$;
