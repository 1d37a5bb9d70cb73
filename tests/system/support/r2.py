"""A fake of Cloudflare R2 with one bucket, for R2's specific behaviour and for fault injection.

    archive = make_archive(store=r2)
    r2.fail("throttling", method="PUT", times=3)    # FAULTS lists them; the default is "always"
    r2.clear_fault()
    assert r2.count("GET") == 1                     # r2.requests has method, key and headers

It has a Bucket's settings, keys(), get(), put() and delete(); those are neither counted nor failed.
Requests for ownership markers are counted and failed only if r2.includes_markers is set.
With R2(tls_directory=tmp_path) it serves HTTPS with the self-signed r2.certificate.

Like R2, it checks the signature and the payload's hash, honours `If-None-Match: *`, allows one
write per second and key, never sends 100 Continue, and decompresses a gzip object unless the
request accepts gzip or the object is marked no-transform.
"""

import collections
import contextlib
import gzip
import hashlib
import re
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote

from . import signature
from .bucket import is_marker, make_store_settings
from .servers import find_free_port

BUCKET = "archive"
FAULTS = {
    "down": "connections are refused and open ones closed",
    "hanging": "no response until clear_fault(), then the connection closes",
    "held": "no response until clear_fault(), then the normal one",
    "lost reply": "the request takes effect, but the connection closes with no response",
    "throttling": "429",
    "error": "500",
    "forbidden": "403",
    "conflict": "409 ConditionalRequestConflict",
    "request timeout": "400 RequestTimeout",
    "no bucket": "404 NoSuchBucket",
    "cut": "a GET's connection closes halfway through the body",
    "corrupt": "a GET's body has one byte changed",
    "foreign": "a GET gives well-formed details that are not the object's",
    "unpacked": "a GET gives the object decompressed, whatever the request accepts",
    "enormous": "a GET's body is 4 GiB long, with no Content-Length",
}
ERROR_RESPONSES = {"throttling": (429, "TooManyRequests"), "error": (500, "InternalError"),
                   "forbidden": (403, "AccessDenied"), "no bucket": (404, "NoSuchBucket"),
                   "conflict": (409, "ConditionalRequestConflict"),
                   "request timeout": (400, "RequestTimeout")}
STORED_HEADERS = ("Content-Type", "Content-Encoding", "Cache-Control")

StoredObject = collections.namedtuple("StoredObject", "body headers written_at")
Request = collections.namedtuple("Request", "method key headers")


class R2:
    def __init__(self, tls_directory=None):
        self.objects = {}
        self.requests = []
        self.includes_markers = False
        self.conditional_put_error = None  # (status, code) for every PUT with If-None-Match
        self.lock = threading.Lock()
        self.fault_cleared = threading.Event()
        self.connections = set()
        self.port = find_free_port()
        self.tls = self._make_certificate(tls_directory) if tls_directory else None
        self.address = f"127.0.0.1:{self.port}"
        scheme = "https" if self.tls else "http"
        self.settings = make_store_settings(f"{scheme}://{self.address}", BUCKET)
        self._listener = None
        self.clear_fault()

    def keys(self, markers=False):
        with self.lock:
            return sorted(key for key in self.objects if is_marker(key) == markers)

    def get(self, key):
        return self.objects.get(key)

    def put(self, key, body, headers=None):
        with self.lock:
            self.objects[key] = StoredObject(body, headers or {}, float("-inf"))

    def delete(self, key):
        with self.lock:
            self.objects.pop(key, None)

    def count(self, method=None, key=None):
        return sum(method in (None, request.method) and key in (None, request.key)
                   for request in self.requests[:])

    def fail(self, fault, method=None, times=float("inf")):
        assert fault in FAULTS, f"the faults are {list(FAULTS)}"
        self.clear_fault()
        with self.lock:
            self.fault_cleared = threading.Event()
            self._fault, self._fault_method, self._remaining_fault_count = fault, method, times
        if fault == "down":
            self._stop_listening()

    def clear_fault(self):
        with self.lock:
            self._remaining_fault_count = 0
            self.fault_cleared.set()
        if not self._listener:
            self._listener = _Listener(self)
            threading.Thread(target=self._listener.serve_forever, args=[0.02], daemon=True).start()

    def record(self, request):
        """Records `request`. Returns the fault to inject, and the event that clear_fault() sets."""
        if is_marker(request.key) and not self.includes_markers:
            return None, None
        with self.lock:
            self.requests.append(request)
            if self._remaining_fault_count > 0 and self._fault_method in (None, request.method):
                self._remaining_fault_count -= 1
                return self._fault, self.fault_cleared
            return None, None

    def close(self):
        self._stop_listening()
        self.fault_cleared.set()

    def _stop_listening(self):
        if self._listener:
            self._listener.shutdown()
            self._listener.server_close()
            self._listener = None
        for connection in self.connections.copy():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _make_certificate(self, directory):
        self.certificate, key = directory / "r2-certificate.pem", directory / "r2-key.pem"
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-nodes", "-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1",
             "-keyout", key, "-out", self.certificate], check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, key)
        return context


class _Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 512

    def __init__(self, store):
        super().__init__(("127.0.0.1", store.port), _RequestHandler)
        self.store = store

    def get_request(self):
        connection, peer = super().get_request()
        if self.store.tls:
            connection = self.store.tls.wrap_socket(connection, server_side=True,
                                                    do_handshake_on_connect=False)
        self.store.connections.add(connection)
        return connection, peer

    def close_request(self, request):
        self.store.connections.discard(request)
        super().close_request(request)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], OSError):  # clients may disconnect
            super().handle_error(request, client_address)


def _make_error_response(status, code):
    body = f'<?xml version="1.0" encoding="UTF-8"?><Error><Code>{code}</Code></Error>'
    return status, {"Content-Type": "application/xml"}, body.encode()


class _RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle_expect_100(self):
        return True

    def _handle_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        bucket, _, key = unquote(self.path.partition("?")[0])[1:].partition("/")
        fault, fault_cleared = self.server.store.record(Request(self.command, key, self.headers))
        if fault in ("hanging", "held"):
            fault_cleared.wait()
        if fault not in ("hanging", "down"):
            error = ERROR_RESPONSES.get(fault) or self._validate_request(bucket, key, body)
            response = (_make_error_response(*error) if error
                        else self._execute_request(key, body, fault))
        if fault in ("hanging", "down", "lost reply"):
            self.close_connection = True
        else:
            has_object_body = self.command == "GET" and response[0] == 200
            self._send_response(*response, fault if has_object_body else None)

    do_GET = do_HEAD = do_PUT = do_DELETE = _handle_request

    def _validate_request(self, bucket, key, body):
        authorization = self.headers.get("Authorization", "")
        match = re.search(r"SignedHeaders=([^,]+)", authorization)
        names = match[1].split(";") if match else []
        if not {"host", "x-amz-date", "x-amz-content-sha256"} <= set(names):
            return 400, "InvalidRequest"
        if f"Credential={signature.ACCESS_KEY_ID}/" not in authorization:
            return 401, "Unauthorized"
        signed = {name: ",".join(self.headers.get_all(name, [])) for name in names}
        expected = signature.authorization(self.command, self.path, signed)
        if authorization.replace(", ", ",") != expected.replace(", ", ","):
            return 403, "SignatureDoesNotMatch"
        if signed["x-amz-content-sha256"] not in ("UNSIGNED-PAYLOAD", signature.sha256(body)):
            return 400, "XAmzContentSHA256Mismatch"
        if bucket != BUCKET:
            return ERROR_RESPONSES["no bucket"]
        return None if key else (501, "NotImplemented")

    def _execute_request(self, key, body, fault):
        store = self.server.store
        with store.lock:
            stored = store.objects.get(key)
            if self.command == "DELETE":
                store.objects.pop(key, None)
                return 204, {}, b""
            if self.command == "PUT":
                if store.conditional_put_error and "If-None-Match" in self.headers:
                    return _make_error_response(*store.conditional_put_error)
                if stored and self.headers.get("If-None-Match") == "*":
                    return _make_error_response(412, "PreconditionFailed")
                if stored and time.monotonic() - stored.written_at < 1:
                    return _make_error_response(*ERROR_RESPONSES["throttling"])
                stored_headers = {name: self.headers[name] for name in STORED_HEADERS
                                  if name in self.headers}
                store.objects[key] = StoredObject(body, stored_headers, time.monotonic())
                return 200, {"ETag": _compute_etag(body)}, b""
        if not stored:
            return _make_error_response(404, "NoSuchKey")
        return self._read_object(stored, fault)

    def _read_object(self, stored, fault):
        body, headers = stored.body, stored.headers | {"ETag": _compute_etag(stored.body)}
        as_stored = ("gzip" in self.headers.get("Accept-Encoding", "")
                     or "no-transform" in headers.get("Cache-Control", ""))
        if headers.get("Content-Encoding") == "gzip" and (fault == "unpacked" or not as_stored):
            del headers["Content-Encoding"]
            body = gzip.decompress(body)
        if fault == "corrupt":
            body = bytearray(body)
            body[len(body) // 2] ^= 0x55
        if fault == "foreign":
            body = gzip.compress(b'{"turns":[{"turn":1,"slot":0,"damage":987654321}]}')
        return 200, headers, body

    def _send_response(self, status, headers, body, fault):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        if fault in ("cut", "enormous"):
            self.close_connection = True
        if fault != "enormous":
            self.send_header("Content-Length", len(body))
        self.end_headers()
        if fault == "enormous":
            for _ in range(4096):
                self.wfile.write(bytes(1 << 20))
        elif self.command != "HEAD":
            self.wfile.write(body[:len(body) // 2] if fault == "cut" else body)


def _compute_etag(body):
    return f'"{hashlib.md5(body).hexdigest()}"'
