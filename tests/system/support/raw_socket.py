"""Raw TCP clients, which can stall, disconnect, open many connections or send malformed requests.

    with RawSockets(api.address) as sockets:                # closes them all at the end
        connection = sockets.open(request("/v1/worlds"))    # sends, and does not wait
        response = read_response(connection)
    with Load(api.address, targets) as load: ...            # requests in a loop; see load.replies
"""

import http.client
import itertools
import resource
import socket
from concurrent.futures import ThreadPoolExecutor

from .client import Client, Response
from .waiting import TIMEOUT_SECONDS


def request(target, *headers):
    return "\r\n".join([f"GET {target} HTTP/1.1", "Host: test", *headers, "", ""]).encode()


def read_response(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return Response("a raw request", response)


class RawSockets(list):
    def __init__(self, address):
        host, port = address.split(":")
        self.address = (host, int(port))
        hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))

    def open(self, data=b"", window=None, source=None):
        """window shrinks the receive buffer, so that an unread response stays unsent.
        source is the loopback address to connect from."""
        connection = socket.socket()
        self.append(connection)
        connection.settimeout(TIMEOUT_SECONDS)
        if window:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, window)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
        if source:
            connection.bind((source, 0))
        connection.connect(self.address)
        connection.sendall(data)
        return connection

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for connection in self:
            connection.close()


class Load:
    def __init__(self, address, targets, threads=2):
        self.replies = []
        self._client = Client(address)
        self._is_running = True
        self._pool = ThreadPoolExecutor(threads)
        self._futures = [self._pool.submit(self._run, targets) for _ in range(threads)]

    def _run(self, targets):
        for target in itertools.takewhile(lambda _: self._is_running, itertools.cycle(targets)):
            self.replies.append(self._client.get(target))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._is_running = False
        self._pool.shutdown()
        self._client.close()
        for future in self._futures:
            future.result()  # a request that got no response fails the test
