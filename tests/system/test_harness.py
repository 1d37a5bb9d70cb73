"""Tests of the test support: if a fault were not injected, other tests would pass vacuously."""

import gzip
import http.client

import pytest

from support import archive as archive_module, signature
from support.bucket import Bucket
from support.r2 import BUCKET

COMPRESSED = gzip.compress(b'{"turns":[]}')
HEADERS = {"Content-Type": "application/json", "Content-Encoding": "gzip"}


@pytest.fixture
def bucket(r2):
    r2.put("a b/é", COMPRESSED, HEADERS)
    return Bucket(r2.address, BUCKET)


def test_store_accepts_the_signature_that_the_fake_verifies(store):
    store.put("a b/é", COMPRESSED, HEADERS)
    assert store.keys() == ["a b/é"]
    assert store.get("a b/é").body == COMPRESSED
    store.delete("a b/é")
    assert store.get("a b/é") is None


def test_fake_rejects_wrong_signature(bucket, monkeypatch):
    authorization = signature.authorization
    suffixes = iter(["0", ""])
    monkeypatch.setattr(signature, "authorization",
                        lambda *parts: authorization(*parts) + next(suffixes))
    assert "SignatureDoesNotMatch" in bucket.request("GET", "a b/é").expect(403).text


def test_fake_decompresses_objects_and_honours_if_none_match(bucket):
    assert bucket.get("a b/é").body == COMPRESSED
    assert bucket.request("GET", "a b/é").body == gzip.decompress(COMPRESSED)
    bucket.put("new", b"1")
    bucket.request("PUT", "new", b"2", {"If-None-Match": "*"}).expect(412)


@pytest.mark.parametrize("fault", ["corrupt", "foreign", "unpacked"])
def test_fake_injects_body_faults(r2, bucket, fault):
    r2.fail(fault, times=1)
    assert bucket.get("a b/é").body != COMPRESSED
    assert bucket.get("a b/é").body == COMPRESSED
    assert r2.count("GET") == 2


@pytest.mark.parametrize("fault", ["down", "cut", "lost reply"])
def test_fake_injects_connection_faults_and_recovers(r2, bucket, fault):
    r2.fail(fault)
    with pytest.raises((OSError, http.client.HTTPException)):
        bucket.get("a b/é")
    r2.clear_fault()
    assert bucket.get("a b/é").body == COMPRESSED


@pytest.mark.parametrize("script", [
    'echo "a.c:1:2: runtime error: signed integer overflow" >&2',
    'echo "WARNING: ThreadSanitizer: data race" >"${TSAN_OPTIONS##*log_path=}.1"',
])
def test_a_sanitizer_report_fails_the_test(shared_postgres, monkeypatch, script):
    monkeypatch.setattr(archive_module, "BINARY", "/bin/sh")
    archive = archive_module.Archive(shared_postgres, migrated=False)
    archive.run("-c", script)
    with pytest.raises(AssertionError, match="runtime error|ThreadSanitizer"):
        archive.close()
