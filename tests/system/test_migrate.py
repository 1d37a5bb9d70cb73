"""`migrate` beside running daemons and pg_dump, and the privileges that it grants."""

import uuid

import psycopg2.errors
import pytest

from support.client import Client
from support.dump import hold_dump
from support.load import run_load
from support.nginx import Nginx
from support.packets import at, details, kill
from support.postgres import OWNER, READER
from support.releases import Release
from support.waiting import wait_until

PATHS = ["/v1/fights/1", "/v1/worlds/ru/leaderboards/dragon", "/v1/worlds/ru/heroes/1/fights",
         "/v1/worlds/ru/heroes/1", "/readyz"]


def list_function_sets(archive):
    return archive.sql("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'api%'")


def test_migrate_beside_pg_dump_and_a_rolling_restart_fail_no_request(archive):
    archive.load([kill(id=1, details=details())])
    with Nginx() as nginx:
        def start_serve(copy):
            return archive.serve(LISTEN=nginx.socket(copy), CACHE_TTL=0)

        copies = {copy: start_serve(copy) for copy in (1, 2)}
        old_intake = archive.intake()
        nginx.start()
        archive.binary = archive.make_next_release()
        with run_load(lambda index: nginx.client(f"127.0.0.{10 + index}"), PATHS, 4) as load:
            with hold_dump(archive):
                assert "Upgraded" in archive.run("migrate").stdout
                load.wait_for_requests()
            old_intake.post(kill()).expect(200)
            for copy, old_serve in copies.items():
                assert old_serve.stop() == 0
                start_serve(copy)
                load.wait_for_requests()
        assert set(load.statuses) == {200}


def test_old_daemon_keeps_its_own_functions_and_record_types(archive):
    archive.load([kill(id=1, details=details())])
    old_serve, old_work = archive.serve(CACHE_TTL=0, MISS_TTL=0), archive.work()
    expected = [old_serve.json(path) for path in PATHS]

    archive.binary = archive.make_next_release({b"there is no fight %s": b"THERE IS NO FIGHT %s"})
    archive.sql("ALTER TABLE fights ADD added text; ALTER TABLE fighters ADD added text")
    archive.run("migrate")
    assert [old_serve.json(path) for path in PATHS] == expected
    assert "there is no fight" in old_serve.get("/v1/fights/99").text
    assert "THERE IS NO FIGHT" in archive.serve().get("/v1/fights/99").text

    archive.import_packets([kill()])
    archive.clock.advance(60)
    assert "migrate" in old_work.wait_for_log("ratings_failed")["cause"]
    assert archive.value("SELECT count(*) FROM rating_queue") == 1


def test_only_the_current_and_the_previous_release_keep_functions(archive):
    first_binary = archive.binary
    for _ in range(2):
        previous_binary, archive.binary = archive.binary, archive.make_next_release()
        archive.run("migrate")
        archive.run("migrate")
        assert len(list_function_sets(archive)) == 2
    archive.binary = first_binary
    assert "chronicles migrate" in archive.run("status", status=1).stderr
    archive.binary = previous_binary
    archive.run("migrate")
    archive.load([kill()])


def test_functions_that_pg_dump_has_locked_are_dropped_by_the_next_migrate(archive):
    archive.binary = archive.make_next_release()
    archive.run("migrate")
    with hold_dump(archive):
        archive.binary = archive.make_next_release()
        assert "Upgraded" in archive.run("migrate").stdout
        assert len(list_function_sets(archive)) == 3
    assert "up to date" in archive.run("migrate").stdout
    assert len(list_function_sets(archive)) == 2


def test_migration_waits_for_pg_dump_without_queueing_readers(make_archive, store):
    archive = Release("0.1.0").restore(make_archive, store)
    with hold_dump(archive):
        migrate = archive.spawn("migrate")
        wait_until(lambda: "pg_dump" in migrate.output, "the notice")
        # A reader behind a queued lock request would wait until the dump ends.
        for _ in range(50):
            archive.sql("SET lock_timeout = '30s'; SELECT FROM heroes, boards, fights LIMIT 1")
        assert migrate.process.poll() is None
    assert migrate.wait() == 0, migrate.output
    assert archive.serve().json("/v1/worlds/ru")["fights"]


def test_roles_work_where_public_has_no_privileges(make_archive):
    archive = make_archive(migrated=False)
    archive.sql(f"REVOKE ALL ON SCHEMA public FROM PUBLIC;"
                f"REVOKE ALL ON DATABASE {archive.database} FROM PUBLIC")
    archive.run("migrate")
    archive.load([kill(id=1)])
    with Client(archive.serve().address) as client:
        assert {client.get(path).status for path in PATHS} == {200}


def test_default_privileges_expose_no_table_and_other_tables_keep_theirs(make_archive):
    archive = make_archive(migrated=False)
    stranger = f"anon_{uuid.uuid4().hex[:8]}"
    archive.sql(f"CREATE ROLE {stranger}")
    archive.sql(f"""
        ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO {stranger}, PUBLIC;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO {stranger};
        ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO {stranger};
        CREATE TABLE unrelated ()""", role=OWNER)
    archive.run("migrate")
    archive.load([kill(id=1, started_at=at(days=-400))])
    assert archive.sql("""
        SELECT relname FROM pg_class
        WHERE relowner = %(owner)s::regrole
          AND CASE WHEN relkind IN ('r', 'p', 'v')
                   THEN has_table_privilege(%(role)s, oid, 'SELECT, INSERT, UPDATE, DELETE')
                   WHEN relkind = 'S' THEN has_sequence_privilege(%(role)s, oid, 'USAGE, UPDATE')
              END
        UNION ALL
        SELECT nspname FROM pg_namespace
        WHERE nspowner = %(owner)s::regrole AND has_schema_privilege(%(role)s, oid, 'USAGE')""",
                       {"role": stranger, "owner": OWNER}) == [("unrelated",)]
    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        archive.sql("SELECT FROM dead_letters", role=READER)
    archive.serve().get(PATHS[0]).expect(200)
