"""The PostgreSQL scripts of config/compose, on real data directories and without containers.

TEST_NEW_POSTGRES_BIN names the bin directory of a newer PostgreSQL to upgrade to. By default the
version under test is both the old and the new one.
"""

import concurrent.futures
import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import psycopg2
import pytest
import yaml

from support import REPOSITORY
from support.archive import Archive
from support.packets import details, kill
from support.postgres import READER, WRITER, Postgres, find_postgres_program
from support.waiting import TIMEOUT_SECONDS, wait_until
from test_operations import ShippedPgBouncer

COMPOSE_DIRECTORY = REPOSITORY / "config/compose"
OLD_BIN = Path(find_postgres_program("postgres")).parent
NEW_BIN = Path(os.environ.get("TEST_NEW_POSTGRES_BIN", OLD_BIN))
PASSWORDS = {"OWNER_PASSWORD": "o", "READER_PASSWORD": "r", "WRITER_PASSWORD": "w"}


def run_script(server, name, data_directory, bin_directory):
    return subprocess.run(
        ["bash", "-c", (COMPOSE_DIRECTORY / name).read_text(), name, "echo", "command ran"],
        env={"PATH": f"{bin_directory}:/usr/bin:/bin", "PGDATA": str(data_directory)},
        cwd=server.directory, capture_output=True, text=True, timeout=TIMEOUT_SECONDS,
        **server.account)


def run_start_script(server):
    return run_script(server, "start-postgres", server.data / "18/docker", NEW_BIN)


def run_dump_script(server):
    return run_script(server, "dump-postgres-15", server.data, OLD_BIN)


def assert_fails(result, message):
    assert result.returncode != 0 and "command ran" not in result.stdout
    assert message in result.stderr


class UpgradedPostgres(Postgres):
    def command(self):
        return [NEW_BIN / "postgres", *super().command()[1:]]


def test_compose_mounts_the_existing_volume_behind_the_guard():
    services = yaml.safe_load((COMPOSE_DIRECTORY / "compose.yaml").read_text())["services"]
    assert "postgres:/var/lib/postgresql" in services["postgres"]["volumes"]
    assert "postgres:/var/lib/postgresql/data" in services["dump-postgres-15"]["volumes"]
    for name, script in [("postgres", "start-postgres"), ("dump-postgres-15", "dump-postgres-15")]:
        assert f"./{script}:{services[name]['entrypoint'][-1]}:ro" in services[name]["volumes"]


def test_dockerfiles_copy_only_files_of_their_build_context():
    services = yaml.safe_load((COMPOSE_DIRECTORY / "compose.yaml").read_text())["services"]
    builds = [service["build"] for service in services.values() if "build" in service]
    assert builds
    for build in builds:
        build = {"context": build} if isinstance(build, str) else build
        context = COMPOSE_DIRECTORY / build["context"]
        dockerfile = context / build.get("dockerfile", "Dockerfile")
        copies = re.findall(r"^COPY (?:--chmod=\d+ )?(?!--)(.+) \S+$", dockerfile.read_text(), re.M)
        sources = " ".join(copies).split()
        assert sources and [path for path in sources if not (context / path).exists()] == []


def test_guard_accepts_an_empty_volume_and_rejects_another_major_version():
    with Postgres() as server:
        assert run_start_script(server).stdout == "command ran\n"
        server.run("mkdir", "-p", server.data / "17/docker")
        (server.data / "17/docker/PG_VERSION").write_text("17\n")
        assert_fails(run_start_script(server), "PostgreSQL 17")


def test_upgrade_keeps_the_archive_and_never_starts_on_missing_or_outdated_data():
    with Postgres() as old, UpgradedPostgres() as new:
        old.create()
        subprocess.run([find_postgres_program("psql"), "-qX", "-vON_ERROR_STOP=1", old.url(), "-f",
                        COMPOSE_DIRECTORY / "roles.sql"], env=PASSWORDS, check=True)
        archive = Archive(old, migrated=False, pooled=False)
        old.sql(f"DROP DATABASE {archive.database}")  # unused, and would be dumped and restored
        archive.database = "chronicles"
        with contextlib.ExitStack() as stack:
            stack.callback(archive.close, drop=False)
            archive.run("migrate", DATABASE_URL=archive.url("chronicles"))
            archive.load([kill(details=details())])
            expected_export = archive.run("export").stdout
            password_query = "SELECT rolpassword FROM pg_authid WHERE rolname = %s"
            expected_password = old.sql(password_query, [READER])

            assert_fails(run_dump_script(old), "docker compose down")
            old.stop()
            assert_fails(run_start_script(old), "no current dump")
            assert run_dump_script(old).returncode == 0
            old.start().stop()
            assert_fails(run_start_script(old), "no current dump")

            assert run_dump_script(old).returncode == 0
            dump_path = old.data / "upgrade/dump.sql.gz"
            dump = dump_path.read_bytes()
            dump_path.write_bytes(dump[:200])
            assert_fails(run_start_script(old), "unexpected end of file")
            assert not (old.data / "18/docker").exists()
            dump_path.write_bytes(dump)
            result = run_start_script(old)
            assert result.stdout.endswith("command ran\n"), result.stderr
            assert run_start_script(old).stdout == "command ran\n"

            new.data = old.data / "18/docker"
            archive.postgres = new.start()
            assert new.sql(password_query, [READER]) == expected_password
            archive.run("migrate", DATABASE_URL=archive.url("chronicles"))
            assert expected_export and archive.run("export").stdout == expected_export
            assert archive.serve().json("/v1/worlds/ru/leaderboards/dragon")["total"] == 1
        new.stop()
        old.start().stop()
        assert_fails(run_start_script(old), "has run since")
        shutil.rmtree(new.data)
        assert_fails(run_start_script(old), "no current dump")


def test_cancel_requests_pass_the_shipped_pgbouncer_file_while_its_pool_is_full(archive):
    pool_size = 20
    sleeping_query = ("SELECT count(*) FROM pg_stat_activity"
                      " WHERE datname = current_database() AND wait_event = 'PgSleep'")
    with (concurrent.futures.ThreadPoolExecutor(pool_size) as executor,
          ShippedPgBouncer(archive.postgres) as pgbouncer):
        pgbouncer.database = archive.database
        url = f"postgresql://{WRITER}:to-write@127.0.0.1:{pgbouncer.start().port}/chronicles"
        connections = [psycopg2.connect(url) for _ in range(pool_size)]
        queries = [executor.submit(connection.cursor().execute, "SELECT pg_sleep(600)")
                   for connection in connections]
        wait_until(lambda: archive.value(sleeping_query) == pool_size, "a full pool")
        for connection, query in zip(connections, queries):
            connection.cancel()
            with pytest.raises(psycopg2.errors.QueryCanceled, match="user request"):
                query.result(TIMEOUT_SECONDS)
        assert archive.value(sleeping_query) == 0
