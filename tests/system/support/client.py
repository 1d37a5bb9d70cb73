"""A small keep-alive HTTP client. One client may be shared: each thread has its own connection.

    response = api.get("/v1/worlds/ru/heroes", name="Яр", headers={"Accept-Encoding": "gzip"})
    response.status, response.headers["X-Cache"], response.body, response.json
    api.json("/v1/fights/1", details="false")      # the body of a response that must be 200
    api.fetch_all_items("/v1/worlds/ru/fights", limit=7)      # every item, by cursor
    api.request("POST", "/v1/fights", body, headers)

Paths are sent as written: pass what may need escaping through quote_segment().
"""

import contextlib
import gzip
import http.client
import json
import select
import socket
import threading
from urllib.parse import quote, urlencode

from .waiting import TIMEOUT_SECONDS


def quote_segment(text):
    return quote(str(text), safe="")


class Response:
    def __init__(self, target, response):
        self.target = target
        self.status = response.status
        self.headers = response.headers
        self.body = response.read()  # as sent, so possibly gzip-compressed

    @property
    def text(self):
        is_compressed = self.headers.get("Content-Encoding") == "gzip"
        return (gzip.decompress(self.body) if is_compressed else self.body).decode()

    @property
    def json(self):
        return json.loads(self.text)

    def expect(self, status):
        assert self.status == status, f"expected {status}: {self!r}"
        return self

    def __repr__(self):
        return f"<{self.status} for {self.target}: {self.body[:400].decode(errors='replace')}>"


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("localhost")
        self.path = path

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(TIMEOUT_SECONDS)
        self.sock.connect(self.path)


class Client:
    def __init__(self, address, source=None):
        """address is host:port or unix:PATH; source, such as 127.0.0.2, is the local address."""
        self.address = address
        self._source = source and (source, 0)
        self._connections = {}

    def _get_connection(self):
        thread = threading.get_ident()
        if thread not in self._connections:
            self._connections[thread] = (
                _UnixConnection(self.address[5:]) if self.address.startswith("unix:")
                else http.client.HTTPConnection(self.address, timeout=TIMEOUT_SECONDS,
                                                source_address=self._source))
        connection = self._connections[thread]
        if connection.sock:
            idle = select.poll()
            idle.register(connection.sock, select.POLLIN)
            if idle.poll(0):  # the server has closed it meanwhile
                connection.close()
        return connection

    def request(self, method, target, body=None, headers=None):
        connection = self._get_connection()
        try:
            # A server may reject a large body, and disconnect, before all of it is sent.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, target, body, headers or {})
            return Response(target, connection.getresponse())
        except BaseException:
            connection.close()
            raise

    def get(self, path, headers=None, **parameters):
        """Parameters that are None are left out; from_ stands for from, class_ for class."""
        query = urlencode({name.rstrip("_") or name: value for name, value in parameters.items()
                           if value is not None}, quote_via=quote)
        if query:
            path += ("&" if "?" in path else "?") + query
        return self.request("GET", path, headers=headers)

    def json(self, path, **parameters):
        return self.get(path, **parameters).expect(200).json

    def pages(self, path, **parameters):
        cursors = [None]
        while True:
            page = self.json(path, cursor=cursors[-1], **parameters)
            yield page
            if page["next_cursor"] is None:
                return
            assert page["next_cursor"] not in cursors, f"the cursors of {path} form a cycle"
            cursors.append(page["next_cursor"])

    def fetch_all_items(self, path, **parameters):
        return [item for page in self.pages(path, **parameters) for item in page["items"]]

    def close(self):
        for connection in self._connections.values():
            connection.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
