"""Help, `migrate`, the database roles and `status`."""

import json
import re

import psycopg2.errors
import pytest

from support.packets import details, kill
from support.postgres import OWNER, READER, WRITER

COMMANDS = ["serve", "intake", "work", "migrate", "import", "export", "generate", "demo", "status",
            "season open", "season remove", "mode add", "hero hide", "hero show", "hero ban",
            "hero unban", "fight unrank", "fight rank", "rebuild", "outbox retry", "month drop",
            "dead-letters list", "dead-letters retry", "dead-letters drop"]
DAEMON_SETTINGS = {"LISTEN": "127.0.0.1:0", "INTAKE_LISTEN": "127.0.0.1:0",
                   "INTAKE_TOKEN": "0123456789abcdef0123456789abcdef"}


@pytest.fixture(scope="module")
def shared(make_module_archive):
    return make_module_archive()


def test_every_command_is_listed_and_has_help_without_a_database(shared):
    listed = re.findall(r"^  ([a-z-]+(?: [a-z]+)?)  ", shared.run("--help").stdout, re.MULTILINE)
    assert set(COMMANDS) <= set(listed)
    for command in listed:
        result = shared.run(*command.split(), "--help", DATABASE_URL=f"host={shared.directory}")
        assert result.stdout.startswith(f"Usage: chronicles {command}")


@pytest.mark.parametrize("arguments, hint", [
    ([], "migrate"), (["migrat"], "migrate"), (["hero"], "hero unban"), (["hero", "ban"], "WORLD"),
    (["status", "now"], "too many"), (["work", "--twice"], "--twice"),
])
def test_wrong_usage_exits_with_2_and_a_hint(shared, arguments, hint):
    assert hint in shared.run(*arguments, status=2).stderr


def test_migrate_is_idempotent_and_safe_to_run_concurrently(make_archive):
    archive = make_archive(migrated=False)
    runs = [archive.spawn("migrate") for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0], [run.output for run in runs]
    assert sum("Created" in run.output for run in runs) == 1
    archive.load([kill()])
    assert "up to date" in archive.run("migrate").stdout
    assert archive.serve().json("/v1/worlds/ru/leaderboards/dragon")["total"] == 1


def test_migrate_rejects_latin1_database(make_archive):
    archive = make_archive(migrated=False, pooled=False)
    archive.postgres.sql(f"DROP DATABASE {archive.database}")
    archive.postgres.sql(f"CREATE DATABASE {archive.database} ENCODING LATIN1 TEMPLATE template0")
    assert "create it with UTF8" in archive.run("migrate", status=1).stderr


def test_migrate_installs_the_functions_of_a_new_release(archive):
    archive.load([kill()])
    archive.binary = archive.make_next_release()
    assert "chronicles migrate" in archive.work_once(status=1).stderr
    archive.run("migrate")
    archive.load([kill()])
    assert archive.serve().json("/v1/worlds/ru")["fights"] == 2


@pytest.mark.parametrize("migrated, hint", [(False, "chronicles migrate"), (True, "upgrade")])
def test_daemons_exit_on_unknown_schema_version(make_archive, migrated, hint):
    archive = make_archive(migrated=migrated)
    if migrated:
        archive.sql("UPDATE schema_version SET version = version + 1; DELETE FROM function_sets")
        assert hint in archive.run("migrate", status=1).stderr
    for daemon in ("serve", "intake", "work"):
        result = archive.run(daemon, status=1, DATABASE_URL=archive.url(OWNER), **DAEMON_SETTINGS)
        assert hint in result.stderr


def test_reader_role_has_no_write_privilege(shared):
    assert shared.sql("""
        SELECT relname FROM pg_class
        WHERE relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
          AND CASE WHEN relkind IN ('r', 'p', 'v')
                   THEN has_table_privilege(%(role)s, oid, 'INSERT, UPDATE, DELETE, TRUNCATE')
                   WHEN relkind = 'S' THEN has_sequence_privilege(%(role)s, oid, 'USAGE, UPDATE')
              END
        UNION ALL  -- nor through a function that runs as its owner
        SELECT proname FROM pg_proc
        WHERE prosecdef AND has_function_privilege(%(role)s, oid, 'EXECUTE')
          AND has_schema_privilege(%(role)s, pronamespace, 'USAGE')""", {"role": READER}) == []


@pytest.mark.parametrize("role, statement", [
    (READER, "SELECT FROM merge_keys"), (READER, "SELECT FROM dead_letters"),
    (READER, "DELETE FROM fights"), (READER, "CREATE TABLE mine ()"),
    (WRITER, "DROP TABLE fights"), (WRITER, "UPDATE schema_version SET version = 0"),
])
def test_roles_lack_unneeded_privileges(shared, role, statement):
    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        shared.sql(statement, role=role)


def test_status_reports_counts_and_check_fails_on_old_backlog(archive):
    archive.run("status", "--check")
    archive.import_packets([kill(details=details()), kill(gold=5)])
    archive.run("status", "--check")
    archive.clock.advance(3600)
    assert "backlog" in archive.run("status", "--check", status=1).stderr
    status = json.loads(archive.run("status", "--json").stdout)
    assert {"fights": 2, "rating_backlog": 2, "outbox": 1, "details_in_outbox": 1,
            "details_none": 1, "details_in_store": 0, "losses": {}}.items() <= status.items()
    assert status["rating_backlog_age_seconds"] >= 3600
    assert status["ignored_fields"]["gold"]["count"] == 1
    archive.work_once()
    assert "gold" in archive.run("status", "--check").stdout
    assert "outbox" in archive.run("status", "--check", "--max-outbox", 0, status=1).stderr
