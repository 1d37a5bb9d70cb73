"""Streaming standbys of a test's PostgreSQL."""

import contextlib

from .postgres import Postgres, find_postgres_program


@contextlib.contextmanager
def start_standby(primary, **settings):
    with Postgres(**settings) as standby:
        standby.run(find_postgres_program("pg_basebackup"), "--dbname", primary.url(),
                    "--pgdata", standby.data, "--write-recovery-conf", "--checkpoint=fast",
                    "--no-sync")
        yield standby.start()


def require_standby(primary, names="*"):
    """Makes commits wait for a synchronous standby; with names="" they no longer do."""
    primary.sql("ALTER SYSTEM SET synchronous_standby_names = %s", [names])
    primary.sql("SELECT pg_reload_conf()")
