"""Concurrent clients, for tests of what an operation does to requests.

    with run_load(lambda index: Client(api.address), paths) as load:
        load.wait_for_requests()
    assert set(load.statuses) == {200}
"""

import collections
import concurrent.futures
import contextlib
import threading

from .waiting import wait_until


class Load:
    def __init__(self):
        self.statuses = collections.Counter()
        self.lock = threading.Lock()

    def count_requests(self):
        with self.lock:
            return self.statuses.total()

    def wait_for_requests(self, count=100):
        expected = self.count_requests() + count
        wait_until(lambda: self.count_requests() > expected, "more requests")


@contextlib.contextmanager
def run_load(make_client, paths, client_count=8):
    """Each client requests `paths` without pause, starting from a different one."""
    load, finished = Load(), threading.Event()

    def run_client(index):
        with make_client(index) as client:
            while not finished.is_set():
                status = client.get(paths[index % len(paths)]).status
                index += 1
                with load.lock:
                    load.statuses[status] += 1

    with concurrent.futures.ThreadPoolExecutor(client_count) as threads:
        clients = [threads.submit(run_client, index) for index in range(client_count)]
        try:
            yield load
        finally:
            finished.set()
        for client in clients:
            client.result()
