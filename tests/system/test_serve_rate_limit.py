"""The rate limit, and how clients are identified."""

import pytest
from support.client import Client


@pytest.fixture(scope="module")
def shared(make_module_archive):
    return make_module_archive()


def get_status(client, forwarded=None):
    return client.get("/v1", {"X-Forwarded-For": forwarded} if forwarded else None).status


def test_requests_beyond_the_burst_get_429_until_retry_after(shared):
    api = shared.serve(RATE_LIMIT=1, RATE_BURST=3)
    responses = [api.get(target) for target in ("/v1", "/v1/worlds", "/nowhere", "/v1")]
    assert [response.status for response in responses] == [200, 200, 404, 429]
    assert [response.headers["RateLimit-Limit"] for response in responses] == ["1"] * 4
    assert [response.headers["RateLimit-Remaining"] for response in responses] == list("2100")
    rejection = responses[-1]
    assert rejection.json["status"] == 429 and rejection.headers["Cache-Control"] == "no-store"
    assert rejection.headers["Access-Control-Allow-Origin"] == "*"
    retry_after = int(rejection.headers["Retry-After"])
    assert 0 < retry_after <= 60 and int(rejection.headers["RateLimit-Reset"]) == retry_after + 120
    assert api.get("/healthz").status == api.get("/readyz").status == 200
    with Client(api.address, source="127.0.0.2") as other:
        assert get_status(other) == 200
    shared.clock.advance(retry_after)
    assert [get_status(api), get_status(api)] == [200, 429]
    assert api.metric("chronicles_rate_limited_total") == 2


@pytest.fixture(scope="module")
def proxied(shared):
    return shared.serve(RATE_LIMIT=1, RATE_BURST=1, TRUSTED_PROXIES="127.0.0.1,10.0.0.0/8",
                        RATE_EXEMPT="198.51.100.0/24")


@pytest.mark.parametrize("first, second, is_same_client", [
    ("192.0.2.1", "192.0.2.2", False),
    ("192.0.2.1", "203.0.113.9, 192.0.2.1", True),
    ("192.0.2.1", "198.51.100.1,192.0.2.1 , 10.1.1.1", True),
    ("192.0.2.1", "192.0.2.1:4711", True),
    ("192.0.2.1", "::ffff:192.0.2.1", True),
    ("2001:db8::1", "[2001:db8::ffff:2]:80", True),
    ("2001:db8::1", "2001:db8:0:1::1", False),
    (None, "192.0.2.1, unknown", True),
    ("10.0.0.1", "10.0.0.2", False),
])
def test_client_is_the_rightmost_untrusted_address(shared, proxied, first, second, is_same_client):
    shared.clock.advance(60)
    assert get_status(proxied, first) == 200
    assert get_status(proxied, second) == (429 if is_same_client else 200)


def test_an_exempt_network_has_no_limit(proxied):
    assert [get_status(proxied, "198.51.100.7") for _ in range(3)] == [200] * 3


def test_x_forwarded_for_from_untrusted_peer_is_ignored_and_logged_once(proxied):
    with Client(proxied.address, source="127.0.0.3") as client:
        statuses = [get_status(client, address) for address in ("192.0.2.8", "198.51.100.7")]
    assert statuses == [200, 429]
    [warning] = proxied.logs("untrusted_proxy")
    assert warning["peer"] == "127.0.0.3" and "TRUSTED_PROXIES" in warning["hint"]


def test_the_defaults_trust_a_unix_socket(shared, tmp_path):
    api = shared.serve(LISTEN=f"unix:{tmp_path}/socket", RATE_LIMIT=None)
    for client in ("192.0.2.1", "192.0.2.2"):
        headers = api.get("/v1", {"X-Forwarded-For": client}).headers
        assert (headers["RateLimit-Limit"], headers["RateLimit-Remaining"]) == ("600", "119")
