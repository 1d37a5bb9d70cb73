"""The base class of the suite's third-party servers: a directory, a port and a process.

    server.stop(); server.start()      # the same port and data again
    server.freeze(); server.resume()   # SIGSTOP and SIGCONT, children included
    server.kill()                      # SIGKILL, children included
"""

import contextlib
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil

from .waiting import TIMEOUT_SECONDS, wait_until


def get_unprivileged_account():
    """Popen's arguments for a program that refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def find_free_port():
    """Returns a port below the ephemeral range, so that no client takes it during a restart."""
    while True:
        port = random.SystemRandom().randrange(10000, 32000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def accepts_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    """A subclass defines command(), and overrides ready() if an open port is not sufficient."""

    stop_signal = signal.SIGTERM

    def __init__(self, account=None):
        self.account = get_unprivileged_account() if account is None else account
        self.directory = Path(tempfile.mkdtemp(prefix="chronicles-test-"))
        if self.account:
            os.chown(self.directory, self.account["user"], self.account["group"])
        self.log_path = self.directory / "log"
        self.port = find_free_port()
        self.process = None

    def command(self):
        raise NotImplementedError

    def ready(self):
        return accepts_connections(self.port)

    def run(self, *command):
        """Runs one of the server's tools under the server's account; returns its output."""
        result = subprocess.run(command, cwd=self.directory, capture_output=True, text=True,
                                timeout=TIMEOUT_SECONDS, **self.account)
        assert result.returncode == 0, f"{command}: {result.stdout}{result.stderr}"
        return result.stdout

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command(), cwd=self.directory, stdin=subprocess.DEVNULL, stdout=log,
                stderr=log, start_new_session=True, **self.account)
        wait_until(lambda: not self.running or self.ready(), f"{type(self).__name__} to start")
        assert self.running, self.log_path.read_text()
        return self

    def _signal_process_tree(self, signal_number):
        parent = psutil.Process(self.process.pid)
        parent.suspend()  # or it would fork a child that the list misses
        processes = parent.children(recursive=True) + [parent]
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(signal_number)
        return processes

    def freeze(self):
        self._signal_process_tree(signal.SIGSTOP)

    def resume(self):
        self._signal_process_tree(signal.SIGCONT)

    def kill(self):
        processes = self._signal_process_tree(signal.SIGKILL)
        self.process.wait(TIMEOUT_SECONDS)
        wait_until(lambda: all(map(_is_dead, processes)), "the killed processes to end")

    def stop(self):
        if self.running:
            self.resume()
            self.process.send_signal(self.stop_signal)
            self.process.wait(TIMEOUT_SECONDS)

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        self.stop()
        shutil.rmtree(self.directory)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def _is_dead(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
