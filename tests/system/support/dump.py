"""A real pg_dump that is blocked while it holds its locks."""

import contextlib
import os
import subprocess

from .postgres import OWNER, find_postgres_program
from .waiting import wait_until

HELD_LOCKS = """SELECT FROM pg_locks JOIN pg_stat_activity USING (pid)
                WHERE application_name = 'pg_dump' AND datname = current_database()
                  AND relation = 'worlds'::regclass AND query NOT LIKE 'LOCK%'"""


@contextlib.contextmanager
def hold_dump(archive):
    """pg_dump holds its table locks until the block ends, because its output pipe is full."""
    read_fd, write_fd = os.pipe2(os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(write_fd, bytes(4096))
    os.set_blocking(write_fd, True)
    os.set_blocking(read_fd, True)
    dump = subprocess.Popen([find_postgres_program("pg_dump"), archive.url(OWNER, pooled=False)],
                            stdout=write_fd)
    os.close(write_fd)
    with open(read_fd, "rb") as output:
        try:
            wait_until(lambda: archive.sql(HELD_LOCKS), "pg_dump's locks")
            yield
        finally:
            output.read()
            dump.wait()
    assert dump.returncode == 0
