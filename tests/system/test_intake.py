"""POST /v1/fights: responses, limits, and behavior when the commit fails."""

import gzip
import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.daemon import INTAKE_TOKEN
from support.intake import (
    AUTHORIZED, get_status, hold_write_lock, install_failing_trigger, wait_for_status)
from support.packets import details, fighter, kill, ndjson, packet
from support.waiting import TIMEOUT_SECONDS, wait_until

MEBIBYTE = 1 << 20


@pytest.fixture(scope="module")
def shared_intake(make_module_archive):
    return make_module_archive().intake()


@pytest.fixture
def pool():
    with ThreadPoolExecutor(32) as threads:
        yield threads


def list_statuses(response):
    return [result["status"] for result in response.json["results"]]


def open_post(intake, *headers, token=INTAKE_TOKEN):
    """Sends the request line and headers; the caller sends the body."""
    host, port = intake.address.split(":")
    connection = socket.create_connection((host, int(port)), TIMEOUT_SECONDS)
    lines = ["POST /v1/fights HTTP/1.1", "Host: intake", f"Authorization: Bearer {token}", *headers]
    connection.sendall("\r\n".join(lines).encode() + b"\r\n\r\n")
    return connection


def test_each_packet_gets_its_result_in_order_and_is_counted(make_archive, r2):
    archive = make_archive(store=r2)
    intake = archive.intake()
    full = kill(key="a", fighters=[fighter(gold=5)], details=details(), id=99)
    sent = [kill(key="a", fighters=[]), kill(mode="chess"), full, kill(world=None), full]
    results = intake.post(sent).expect(200).json["results"]

    assert [result["status"] for result in results] == [
        "recorded", "rejected", "merged", "rejected", "duplicate"]
    assert [result.get("id") for result in results] == ["1", None, "1", None, "1"]
    assert "mode" in results[1]["error"] and "world" in results[3]["error"]
    assert sorted(results[2]["ignored"]) == ["fighters[].gold", "id"]
    assert archive.serve().json("/v1/fights/1")["details"] == details()

    wait_for_status(intake, accepted=4, recorded=1, merged=1, duplicate=1, rejected=2, dropped=0,
                    errors=0, sent_to_store=0, waiting_in_outbox=1, queued_bytes=0,
                    ignored_fields={"fighters[].gold": 2, "id": 2})
    assert intake.metric("chronicles_intake_packets_total", result="rejected") == 2
    assert intake.metric("chronicles_intake_ignored_fields_total", name="fighters[].gold") == 2
    archive.work_once()
    wait_for_status(intake, sent_to_store=1, waiting_in_outbox=0)
    assert intake.stop() == 0
    output = archive.run("status").stdout
    assert "fighters[].gold" in output and "rejected" in output


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("serialize, count", [
    (lambda packets: json.dumps(packets[0], indent=2).encode(), 1),
    (lambda packets: json.dumps(packets).encode(), 2),
    (ndjson, 2)])
def test_body_may_be_json_or_ndjson_plain_or_gzip(shared_intake, serialize, count, compress):
    headers = {"Content-Encoding": "gzip"} if compress is gzip.compress else {}
    response = shared_intake.post(compress(serialize([kill(), kill()])), headers).expect(200)
    assert list_statuses(response) == ["recorded"] * count


@pytest.mark.parametrize("body, code, expected_text", [
    (b"", 400, "no packet"),
    (b"[]", 400, "no packet"),
    (gzip.compress(ndjson([kill()]))[:-9], 400, "gzip"),
    (b"{}\n" * 5001, 413, "5,000"),
    (gzip.compress(b"\n" * (64 * MEBIBYTE + 1), 1), 413, "64 MiB"),
    (b'{"world": ', 422, "JSON"),
    (ndjson([kill(mode="chess")]), 422, "chess"),
    (ndjson([kill(padding="x" * 4 * MEBIBYTE)]), 422, "4 MiB"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_error_names_its_cause_and_stores_nothing(shared_intake, body, code, expected_text):
    before = get_status(shared_intake)["recorded"]
    assert expected_text in shared_intake.post(body).expect(code).text
    wait_for_status(shared_intake, recorded=before, queued_bytes=0, queued_packets=0)


def test_malformed_line_does_not_affect_other_packets(shared_intake):
    body = ndjson([kill()]) + b'{"world": \xff\n' + ndjson([kill()])
    response = shared_intake.post(body).expect(200)
    assert list_statuses(response) == ["recorded", "rejected", "recorded"]


@pytest.mark.parametrize("token, length, code", [
    (INTAKE_TOKEN + "x", 10, 401), (INTAKE_TOKEN[:-1], 10, 401), ("", 10, 401),
    (INTAKE_TOKEN, 64 * MEBIBYTE + 1, 413)])
def test_invalid_token_or_length_is_rejected_before_the_body(shared_intake, token, length, code):
    with open_post(shared_intake, f"Content-Length: {length}", token=token) as connection:
        assert connection.recv(12) == b"HTTP/1.1 %d" % code


def test_routing_authentication_and_content_encoding(shared_intake):
    assert shared_intake.json("/healthz") == {"status": "ok"}
    assert shared_intake.get("/v1/status").expect(401).headers["WWW-Authenticate"] == "Bearer"
    lowercase_scheme = {"Authorization": f"bearer  {INTAKE_TOKEN}"}
    shared_intake.get("/v1/status", headers=lowercase_scheme).expect(200)
    shared_intake.get("/metrics", headers=AUTHORIZED).expect(404)
    response = shared_intake.get("/v1/fights", headers=AUTHORIZED).expect(405)
    assert response.headers["Allow"] == "POST"
    shared_intake.post(b"", {"Content-Encoding": "br"}).expect(415)
    assert INTAKE_TOKEN not in shared_intake.output + shared_intake.metrics_text()


@pytest.mark.parametrize("settings, expected_text", [
    ({}, "INTAKE_TOKEN"), ({"INTAKE_TOKEN": "пароль" * 3}, "INTAKE_TOKEN"),
    ({"INTAKE_TOKEN": INTAKE_TOKEN, "FEED_URL": "127.0.0.1:9500"}, "FEED_URL")])
def test_invalid_settings_fail_at_startup(archive, settings, expected_text):
    result = archive.run("intake", status=2, INTAKE_LISTEN="127.0.0.1:0", **settings)
    assert expected_text in result.stderr


def test_with_recording_off_nothing_is_stored(archive):
    intake = archive.intake(RECORDING="off")
    assert list_statuses(intake.post([kill(), {}]).expect(200)) == ["disabled"] * 2
    wait_for_status(intake, recording=False, disabled=2, accepted=0)
    assert archive.value("SELECT count(*) FROM fights") == 0


def test_ignored_field_names_are_bounded_and_escaped(archive):
    intake = archive.intake()
    intake.post(kill(**{'a"} 1\nforged 1\\': 1})).expect(200)
    intake.post([packet(**{f"field{n}": 1}) for n in range(250)]).expect(200)
    counts = get_status(intake)["ignored_fields"]
    assert len(counts) == 201 and counts["(other)"] == 51
    assert "\nforged" not in intake.metrics_text()
    assert intake.stop() == 0
    assert archive.sql("SELECT count(*) <= 201, sum(count) FROM persistent_counters") == [
        (True, 251)]


def test_queued_requests_share_a_transaction_and_shutdown_waits_for_it(archive, pool):
    intake = archive.intake()
    with hold_write_lock(archive):
        posts = [pool.submit(intake.post, kill()) for _ in range(20)]
        wait_for_status(intake, queued_packets=20)
        intake.signal(signal.SIGTERM)
        intake.wait_for_log("stopping")
        assert not any(post.done() for post in posts)
    assert all(list_statuses(post.result()) == ["recorded"] for post in posts)
    assert intake.wait() == 0
    assert archive.value("SELECT count(DISTINCT xmin::text) FROM fights") <= 2


def test_the_queue_holds_5000_packets(archive, pool):
    intake = archive.intake()
    with hold_write_lock(archive):
        post = pool.submit(intake.post, [packet()] * 5000)
        wait_for_status(intake, queued_packets=5000)
        assert intake.post(kill()).expect(503).headers["Retry-After"] == "1"
    assert list_statuses(post.result()) == ["recorded"] + ["duplicate"] * 4999
    assert list_statuses(intake.post(kill())) == ["recorded"]
    wait_for_status(intake, refused_queue_full=1, queued_packets=0, queued_bytes=0)


def test_partial_bodies_count_against_the_queue_byte_limit(archive):
    intake = archive.intake()
    partial_body = b" " * (64 * MEBIBYTE - 1)
    senders = [open_post(intake, f"Content-Length: {64 * MEBIBYTE}") for _ in range(3)]
    senders.append(open_post(intake, "Transfer-Encoding: chunked"))
    senders[-1].sendall(b"%x\r\n" % (64 * MEBIBYTE))
    for sender in senders:
        sender.sendall(partial_body)
    wait_for_status(intake, queued_bytes=4 * len(partial_body))
    assert "queue" in intake.post(kill()).expect(503).json["detail"]
    for sender in senders:
        sender.close()
    wait_for_status(intake, queued_bytes=0)
    intake.post(kill()).expect(200)


def test_database_error_rejects_only_the_failing_packet(archive):
    install_failing_trigger(archive, "swamp")
    results = archive.intake().post([kill(), kill(place="swamp"), kill()]).json["results"]
    assert [(result["status"], result.get("retryable")) for result in results] == [
        ("recorded", None), ("rejected", True), ("recorded", None)]


def test_missing_privilege_returns_503_instead_of_rejecting(archive):
    intake = archive.intake()
    archive.sql("REVOKE INSERT ON fights FROM chronicles_writer")
    intake.post(kill()).expect(503)
    assert "permission denied" in intake.wait_for_log("writing_failed")["cause"]


def test_starts_and_responds_while_the_database_is_down(make_archive, private_postgres):
    archive = make_archive(postgres=private_postgres, pooled=False)
    private_postgres.stop()
    intake = archive.intake()
    fight = kill(gold=1)
    for _ in range(3):
        assert intake.post(fight).expect(503).headers["Retry-After"] == "1"
    wait_for_status(intake, refused_database=3, errors=1, recorded=0, waiting_in_outbox=None)
    intake.get("/healthz").expect(200)
    intake.post(kill(world=None)).expect(503)
    assert intake.metric("chronicles_database_down") == 1

    private_postgres.start()
    wait_until(lambda: intake.post(fight).status == 200)
    assert intake.metric("chronicles_database_down") == 0
    wait_for_status(intake, recorded=1, waiting_in_outbox=0, ignored_fields={"gold": 1})
    assert len(intake.logs("writing_failed")) == 1
