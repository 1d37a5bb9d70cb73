-- Moves months out of the default partitions, or with `p_is_merge` back into them.
--
-- One transaction copies the rows into the schema partition_staging, and a second one updates the
-- copies and attaches them. A query takes its snapshot before its locks, so one that waits for the
-- second transaction would not see rows that this transaction copied. All work that grows with the
-- number of rows is done before readers are blocked. Only an owner may change partitions, so the
-- entry points are SECURITY DEFINER.

-- Those of `p_months` that no other process has moved or dropped.
CREATE FUNCTION maintenance.list_movable_months(p_months timestamptz[], p_is_merge boolean)
RETURNS timestamptz[] LANGUAGE sql AS $$
    SELECT ARRAY(SELECT DISTINCT month FROM unnest(p_months) month
                 WHERE CASE WHEN p_is_merge THEN maintenance.has_partitions(month)
                            ELSE maintenance.needs_partitions(month) END)
$$;

-- Makes the staged table `p_name` hold the rows of `p_parent` that meet `p_condition`. Its CHECK
-- constraint lets ATTACH PARTITION skip its scan. The SET clauses force hash anti-joins, because
-- the staged table has no statistics and no index on whole rows.
CREATE FUNCTION maintenance.stage_table(p_parent text, p_name text, p_condition text) RETURNS void
LANGUAGE plpgsql SET enable_nestloop = off SET enable_mergejoin = off SET jit = off
SET work_mem = '64MB' SET client_min_messages = warning AS $$
BEGIN
    EXECUTE format(
        'CREATE TABLE IF NOT EXISTS partition_staging.%1$I (LIKE %2$I INCLUDING ALL);
         ALTER TABLE partition_staging.%1$I DROP CONSTRAINT IF EXISTS bounds;
         DELETE FROM partition_staging.%1$I staged
         WHERE NOT EXISTS (SELECT FROM %2$I source WHERE source::text = staged::text AND (%3$s));
         INSERT INTO partition_staging.%1$I SELECT * FROM %2$I source
         WHERE (%3$s) AND NOT EXISTS (SELECT FROM partition_staging.%1$I staged
                                      WHERE staged::text = source::text);
         ALTER TABLE partition_staging.%1$I ADD CONSTRAINT bounds CHECK (%3$s)',
        p_name, p_parent, p_condition);
    PERFORM maintenance.revoke_default_privileges(format('TABLE partition_staging.%I', p_name));
END $$;

CREATE FUNCTION maintenance.format_months_condition(p_months timestamptz[]) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT string_agg(maintenance.format_month_condition(month), ' OR ') FROM unnest(p_months) month
$$;

-- Stages the new partitions of `p_parent`, and returns whether they include a default partition.
-- It is replaced if rows move, since an older snapshot would see deleted rows beside their copies,
-- and if it is large, since ATTACH PARTITION would scan it.
CREATE FUNCTION maintenance.stage_parent(p_parent text, p_months timestamptz[], p_is_merge boolean)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    default_name text := p_parent || '_default';
    replaces_default boolean :=
        p_is_merge OR pg_relation_size(default_name) * cardinality(p_months) >= 8 << 20;
BEGIN
    IF NOT replaces_default THEN
        EXECUTE format('SELECT EXISTS (SELECT FROM %I WHERE %s)', default_name,
                       maintenance.format_months_condition(p_months)) INTO replaces_default;
    END IF;
    PERFORM maintenance.stage_table(p_parent, maintenance.get_partition_name(p_parent, month),
                                    maintenance.format_month_condition(month))
    FROM unnest(p_months) month WHERE NOT p_is_merge;
    IF replaces_default THEN
        PERFORM maintenance.stage_table(p_parent, default_name, format(
            CASE WHEN p_is_merge THEN '(%s) OR %s' ELSE '(%s) AND NOT (%s)' END,
            coalesce(pg_get_partition_constraintdef(default_name::regclass), 'true'),
            maintenance.format_months_condition(p_months)));
    END IF;
    RETURN replaces_default;
END $$;

-- Removes what an interrupted move left behind.
CREATE FUNCTION maintenance.drop_staged_tables() RETURNS void LANGUAGE plpgsql
SECURITY DEFINER SET search_path = public, pg_temp SET lock_timeout = '3s' AS $$
DECLARE
    table_name name;
BEGIN
    IF EXISTS (SELECT FROM pg_tables WHERE schemaname = 'partition_staging') THEN
        PERFORM common.lock_ratings();
        FOR table_name IN SELECT tablename FROM pg_tables
                          WHERE schemaname = 'partition_staging' LOOP
            EXECUTE format('DROP TABLE partition_staging.%I', table_name);
        END LOOP;
    END IF;
END $$;

-- The first transaction. Intake continues meanwhile.
CREATE FUNCTION maintenance.stage_partitions(p_months timestamptz[], p_is_merge boolean)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp
SET datestyle = 'ISO' SET timezone = 'UTC' AS $$
DECLARE
    months timestamptz[];
BEGIN
    -- During a pg_dump the second transaction would fail, so the copy is not worth making.
    PERFORM common.lock_ratings(), maintenance.wait_for_table_users(),
            maintenance.drop_staged_tables();
    months := maintenance.list_movable_months(p_months, p_is_merge);
    PERFORM maintenance.stage_parent(parent, months, p_is_merge)
    FROM unnest(maintenance.list_monthly_tables()) parent WHERE months <> '{}';
END $$;

-- The second transaction.
CREATE FUNCTION maintenance.switch_partitions(p_months timestamptz[], p_is_merge boolean)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp
SET datestyle = 'ISO' SET timezone = 'UTC' SET lock_timeout = 0 AS $$
DECLARE
    months timestamptz[];
    month timestamptz;
    parent text;
    replaced_parents text[] := '{}';
BEGIN
    PERFORM common.lock_ratings(), common.lock_fights();
    PERFORM set_config('lock_timeout', '3s', true);
    months := maintenance.list_movable_months(p_months, p_is_merge);
    IF months = '{}' THEN
        RETURN;
    END IF;
    FOREACH parent IN ARRAY maintenance.list_monthly_tables() LOOP
        IF maintenance.stage_parent(parent, months, p_is_merge) THEN
            replaced_parents := replaced_parents || parent;
        END IF;
    END LOOP;

    PERFORM maintenance.lock_monthly_tables(CASE WHEN p_is_merge THEN months ELSE '{}' END);
    FOREACH parent IN ARRAY maintenance.list_monthly_tables() LOOP
        IF p_is_merge THEN
            EXECUTE 'DROP TABLE ' || (
                SELECT string_agg(maintenance.get_partition_name(parent, month_start), ', ')
                FROM unnest(months) month_start);
        END IF;
        IF parent = ANY (replaced_parents) THEN
            EXECUTE format('DROP TABLE %2$I; ALTER TABLE partition_staging.%2$I SET SCHEMA public;
                            ALTER TABLE %1$I ATTACH PARTITION %2$I DEFAULT',
                           parent, parent || '_default');
        END IF;
        FOR month IN SELECT unnest(months) WHERE NOT p_is_merge LOOP
            EXECUTE format('ALTER TABLE partition_staging.%2$I SET SCHEMA public;
                            ALTER TABLE %1$I ATTACH PARTITION %2$I FOR VALUES FROM (%3$L) TO (%4$L);
                            ALTER TABLE %2$I DROP CONSTRAINT bounds',
                           parent, maintenance.get_partition_name(parent, month), month,
                           common.get_month_start(month, 1));
        END LOOP;
        IF parent = ANY (replaced_parents) THEN
            EXECUTE format('ALTER TABLE %I DROP CONSTRAINT bounds', parent || '_default');
        END IF;
    END LOOP;
    -- A dump whose snapshot is older than the staged rows would find a replaced table empty.
    IF replaced_parents <> '{}' AND EXISTS (SELECT FROM pg_stat_activity
                                            WHERE datname = current_database()
                                              AND application_name = 'pg_dump') THEN
        RAISE lock_not_available USING MESSAGE = 'pg_dump is starting';
    END IF;
END $$;

-- Adds one month in one transaction, and ignores the bound on sparse months.
CREATE FUNCTION maintenance.add_month(p_time timestamptz) RETURNS void LANGUAGE sql AS $$
    SELECT maintenance.switch_partitions(ARRAY[common.get_month_start(p_time)], false)
$$;
