"""How `serve` reads details, and how it responds to faults of the object store."""

import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import signature
from support.packets import details, kill
from support.r2 import R2
from support.waiting import wait_until

FIGHT_COUNT = 200
ID_WITHOUT_DETAILS = FIGHT_COUNT + 1


@pytest.fixture(scope="module")
def bucket():
    with contextlib.closing(R2()) as fake:
        yield fake


@pytest.fixture(scope="module")
def uploaded(make_module_archive, bucket):
    archive = make_module_archive(store=bucket)
    archive.load([kill(id=id, details=details(id)) for id in range(1, FIGHT_COUNT + 1)]
                 + [kill(id=ID_WITHOUT_DETAILS)])
    return archive


@pytest.fixture
def api(uploaded, bucket):
    bucket.requests.clear()
    daemon = uploaded.serve()
    yield daemon
    bucket.clear_fault()
    assert daemon.stop() == 0


def get_object_key(id):
    return f"hroniki/ru/2024/05/15/{id}.json.gz"


def get_details_state(api, id):
    report = api.json(f"/v1/fights/{id}")
    assert report["details"] == (details(id) if report["details_state"] == "available" else None)
    return report["details_state"]


def get_max_age(response):
    return int(response.headers["Cache-Control"].partition("max-age=")[2])


def test_stored_gzip_is_served_unchanged(api, bucket):
    response = api.get("/v1/fights/1/details", headers={"Accept-Encoding": "gzip"}).expect(200)
    assert response.body == bucket.get(get_object_key(1)).body
    assert 0 < get_max_age(response) <= 60
    assert api.json("/v1/fights/1/details") == details(1)


def test_one_fetch_serves_both_routes_for_ten_minutes(api, uploaded, bucket):
    bucket.fail("held")
    with ThreadPoolExecutor(8) as pool:
        responses = pool.map(api.json, ["/v1/fights/1", "/v1/fights/1/details"] * 4)
        wait_until(bucket.count, "the fetch")
        bucket.clear_fault()
        assert [response.get("details", response) for response in responses] == [details(1)] * 8
    uploaded.clock.advance(500)
    assert (get_details_state(api, 1), bucket.count()) == ("available", 1)
    uploaded.clock.advance(101)
    assert (get_details_state(api, 1), bucket.count()) == ("available", 2)
    assert api.metric("chronicles_store_requests_total", method="GET") == 2


def test_stale_details_are_served_during_store_outage(api, uploaded, bucket):
    assert get_details_state(api, 1) == "available"
    uploaded.clock.advance(601)
    bucket.fail("down")
    assert get_details_state(api, 1) == "available"


def test_store_gets_no_request_unless_details_are_needed(api, bucket):
    report = api.json("/v1/fights/1", details="false")
    assert (report["details_state"], report["details"]) == ("available", None)
    assert get_details_state(api, ID_WITHOUT_DETAILS) == "none"
    assert api.get(f"/v1/fights/{ID_WITHOUT_DETAILS}/details").status == 404
    assert bucket.count() == 0


def test_missing_object_is_cached_for_one_minute(api, uploaded, bucket):
    stored = bucket.get(get_object_key(2))
    bucket.delete(get_object_key(2))
    assert get_details_state(api, 2) == "missing"
    bucket.put(get_object_key(2), stored.body, stored.headers)
    assert api.get("/v1/fights/2/details").status == 404
    assert bucket.count() == 1
    uploaded.clock.advance(61)
    assert get_details_state(api, 2) == "available"
    assert api.json("/v1/fights/2/details") == details(2)


def test_uncompressed_object_is_served(api, bucket):
    bucket.fail("unpacked")
    assert get_details_state(api, 1) == "available"
    assert api.get("/v1/fights/2/details", headers={"Accept-Encoding": "gzip"}).json == details(2)


@pytest.mark.parametrize("fault, cause", {
    "down": "connect", "hanging": "timed out", "throttling": "429", "error": "500",
    "forbidden": "S3_ACCESS_KEY_ID", "no bucket": "NoSuchBucket", "cut": "bytes",
    "corrupt": "hash", "foreign": "hash", "enormous": "hash",
}.items())
def test_store_fault_affects_only_details(api, uploaded, bucket, fault, cause):
    bucket.fail(fault)
    with ThreadPoolExecutor(6) as pool:
        reports = pool.map(api.get, [f"/v1/fights/{id}" for id in (1, 2, 3)])
        details_responses = pool.map(api.get, [f"/v1/fights/{id}/details" for id in (1, 2, 4)])
    for response in reports:
        assert response.expect(200).json["details_state"] == "unavailable"
        assert response.json["details"] is None and response.json["fighters"]
        assert get_max_age(response) <= 5
    assert [response.status for response in details_responses] == [503] * 3
    logged = [line["cause"] for line in api.logs() if line["level"] in ("warning", "error")]
    assert len(logged) == 1 and cause in logged[0], logged

    bucket.clear_fault()
    assert api.json("/v1/fights/1/details") == details(1)
    uploaded.clock.advance(5.1)
    assert get_details_state(api, 3) == "available"
    assert signature.SECRET_ACCESS_KEY not in api.output
    assert signature.ACCESS_KEY_ID not in api.output


def test_other_routes_respond_while_reports_wait_for_store(api, bucket):
    bucket.fail("hanging")
    with ThreadPoolExecutor(100) as pool:
        states = [pool.submit(get_details_state, api, id) for id in range(1, 101)]
        # Eight times as many as there are database connections.
        wait_until(lambda: bucket.count() >= 64, "the fetches to accumulate")
        assert len(api.json("/v1/worlds/ru/fights")["items"]) == 50
        assert not all(state.done() for state in states)
    assert {state.result() for state in states} == {"unavailable"}


def test_fetches_above_connection_limit_are_queued(api, bucket):
    bucket.fail("held")
    with ThreadPoolExecutor(70) as pool:
        states = pool.map(get_details_state, itertools.repeat(api), range(1, 71))
        wait_until(lambda: bucket.count() == 64, "every connection to be in use")
        bucket.clear_fault()
    assert set(states) == {"available"}


def test_details_are_unavailable_if_no_store_is_configured(uploaded, bucket):
    api = uploaded.serve(**dict.fromkeys(bucket.settings))
    assert get_details_state(api, 1) == "unavailable"
    assert "S3_ENDPOINT" in api.wait_for_log("store_failed")["cause"]


def test_details_are_served_before_upload_after_upload_and_after_merge(make_archive, r2):
    archive = make_archive(store=r2)
    archive.import_packets([kill(id=1, key="one", ending="left", details=details(1))])
    api = archive.serve()
    assert get_details_state(api, 1) == "available"
    assert r2.count() == 0
    archive.work_once()
    archive.clock.advance(61)
    assert get_details_state(api, 1) == "available"
    assert api.json("/v1/fights/1/details") == details(1)
    archive.load([kill(key="one", details=details(2))])
    archive.clock.advance(61)
    assert api.json("/v1/fights/1/details") == details(2)
    assert api.json("/v1/fights/1")["details"] == details(2)


def test_store_certificate_and_host_name_are_verified(make_archive, tmp_path):
    with contextlib.closing(R2(tls_directory=tmp_path)) as r2:
        archive = make_archive(store=r2)
        archive.import_packets([kill(id=1, details=details(1))])
        assert "certificate" in archive.work_once(status=1).stderr

        archive.settings["S3_CA_FILE"] = r2.certificate
        archive.run("outbox", "retry")
        other_name = f"https://localhost:{r2.port}"
        assert "host name" in archive.work_once(status=1, S3_ENDPOINT=other_name).stderr
        assert r2.count() == 0

        archive.run("outbox", "retry")
        archive.work_once()
        assert get_details_state(archive.serve(), 1) == "available"
        assert get_details_state(archive.serve(S3_CA_FILE=None), 1) == "unavailable"
