"""A real PostgreSQL, and a real PgBouncer in transaction mode in front of it.

    def test_outage(make_archive, private_postgres):
        archive = make_archive(postgres=private_postgres)
        private_postgres.freeze()              # also resume, stop, kill, start, restart
        private_postgres.pgbouncer.restart()   # the same methods

Both listen on loopback with trust authentication. Databases belong to OWNER, a non-superuser.
"""

import contextlib
import functools
import os
import shutil
import signal
from pathlib import Path

import psycopg2

from .servers import Server

SUPERUSER = "postgres"
OWNER = "chronicles_owner"
READER = "chronicles_reader"
WRITER = "chronicles_writer"

SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "off",
    "full_page_writes": "off",
    "shared_buffers": "64MB",
    "max_connections": 200,
    "dynamic_shared_memory_type": "mmap",
    # Far from UTC, so that a date computed in the session's zone fails a test.
    "timezone": "Pacific/Auckland",
}


@functools.cache
def find_postgres_program(name):
    """Returns the path of `name` in TEST_POSTGRES_BIN, or else in the newest installed version."""
    if bin_directory := os.environ.get("TEST_POSTGRES_BIN"):
        path = shutil.which(name, path=os.path.abspath(bin_directory))
        assert path, f"TEST_POSTGRES_BIN ({bin_directory}) has no {name}"
        return path
    # Debian installs the server's programs outside PATH.
    installed = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"),
                       key=lambda path: float(path.parents[1].name))
    path = installed[-1] if installed else shutil.which(name)
    assert path, f"PostgreSQL's {name} is not installed"
    return str(path)


class Postgres(Server):
    stop_signal = signal.SIGINT  # "fast" shutdown

    def __init__(self, **settings):
        """Keyword arguments are server settings. Call create(), or fill self.data and start()."""
        super().__init__()
        self.settings = SETTINGS | settings
        self.data = self.directory / "data"
        self.pgbouncer = PgBouncer(self)
        self.has_template = False

    def create(self):
        self.run(find_postgres_program("initdb"), "--pgdata", self.data, "--username", SUPERUSER,
                 "--no-sync", "--auth=trust", "--locale=C", "--encoding=UTF8", "--wal-segsize=1")
        self.start()
        self.sql(f"CREATE ROLE {OWNER} LOGIN CREATEROLE")
        self.pgbouncer.start()
        return self

    def command(self):
        options = [f"--{name}={value}" for name, value in self.settings.items()]
        return [find_postgres_program("postgres"), "-D", self.data, "-p", str(self.port), *options]

    def ready(self):
        try:
            return self.sql("SELECT 1")
        except psycopg2.OperationalError:
            return False

    def url(self, database="postgres", role=SUPERUSER, pooled=False):
        port = self.pgbouncer.port if pooled else self.port
        return f"postgresql://{role}@127.0.0.1:{port}/{database}"

    def connect(self, database="postgres", role=SUPERUSER):
        return psycopg2.connect(self.url(database, role), client_encoding="UTF8")

    def sql(self, statement, parameters=None, database="postgres", role=SUPERUSER):
        """Runs and commits a statement on a connection of its own; returns the rows, if any."""
        with contextlib.closing(self.connect(database, role)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement, parameters)
            return cursor.fetchall() if cursor.description is not None else None

    def close(self):
        if self.process and self.process.poll() == -signal.SIGKILL:
            self.start()  # only the server itself frees the shared memory that it left behind
        self.pgbouncer.close()
        super().close()


class PgBouncer(Server):
    def __init__(self, postgres):
        super().__init__()
        self.postgres = postgres

    def command(self):
        users = self.directory / "users"
        users.write_text("".join(f'"{role}" ""\n' for role in (SUPERUSER, OWNER, READER, WRITER)))
        configuration = self.directory / "pgbouncer.ini"
        configuration.write_text(f"""
[databases]
* = host=127.0.0.1 port={self.postgres.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {self.port}
unix_socket_dir =
auth_type = trust
auth_file = {users}
admin_users = {SUPERUSER}
pool_mode = transaction
max_client_conn = 500
; Rotates server connections, which exposes any state that is kept on one.
server_round_robin = 1
; PgBouncer does not follow the movable clock, and would wait 15 s after an outage.
server_login_retry = 0.2
""")
        for path in (users, configuration):
            path.chmod(0o644)
        return [shutil.which("pgbouncer") or "/usr/sbin/pgbouncer", configuration]
