"""`status --check` fails on the alert conditions that the database shows."""

import json

from support.packets import details, kill
from support.waiting import wait_until

HOUR = 3600


def make_fights(*ids):
    return [kill(id=id, key=f"fight-{id}", details=details(id)) for id in ids]


def get_problems(archive):
    return archive.run("status", "--check", status=1).stderr


def run_audit(archive):
    archive.clock.advance(301)
    archive.work_once()


def test_audit_finds_missing_details_and_a_resend_restores_them(make_archive, r2):
    archive = make_archive(store=r2)
    packets = make_fights(*range(1, 41))
    archive.load(packets)
    r2.delete("hroniki/ru/2024/05/15/39.json.gz")
    r2.put("hroniki/ru/2024/05/15/40.json.gz", b"damaged")
    r2.requests.clear()
    run_audit(archive)
    archive.work_once()
    assert r2.count() == 32
    archive.run("status", "--check")
    run_audit(archive)
    assert "missing from the store in the last 24 hours: 2" in get_problems(archive)

    archive.load(packets)
    archive.run("status", "--check")
    api = archive.serve()
    assert [api.json(f"/v1/fights/{id}/details") for id in (39, 40)] == [details(39), details(40)]


def test_missing_details_fail_the_check_for_24_hours(make_archive, r2):
    archive = make_archive(store=r2)
    archive.load(make_fights(1))
    r2.delete(r2.keys()[0])
    run_audit(archive)
    assert "fight 1" in get_problems(archive)
    archive.clock.advance(24 * HOUR)
    run_audit(archive)
    archive.run("status", "--check")


def test_resent_details_past_the_outbox_limit_are_not_lost(make_archive, r2):
    archive = make_archive(store=r2)
    packets = make_fights(1, 2, 3)
    archive.load(packets[:2])
    archive.import_packets(packets)
    r2.fail("forbidden")
    archive.work_once(status=1, OUTBOX_LIMIT=1)
    assert archive.sql("SELECT fight_id FROM outbox") == [(3,)]
    status = json.loads(archive.run("status", "--json", "--check").stdout)
    assert (status["details_in_store"], status["details_lost"], status["deletions"]) == (2, 0, 0)


def test_stuck_uploads_and_lost_details_fail_the_check(make_archive, r2):
    archive = make_archive(store=r2)
    archive.import_packets(make_fights(1, 2))
    r2.fail("forbidden")
    archive.work_once(status=1)
    archive.run("status", "--check")
    archive.clock.advance(HOUR)
    assert "uploads are failing" in get_problems(archive)
    archive.work_once(status=1, OUTBOX_LIMIT=1)
    r2.clear_fault()
    archive.clock.advance(23 * HOUR)
    archive.work_once()
    assert "OUTBOX_LIMIT" in get_problems(archive)
    archive.clock.advance(2 * HOUR)
    archive.run("status", "--check")


def test_stopped_worker_fails_the_check(archive):
    work = archive.work()
    wait_until(lambda: archive.sql("SELECT FROM heartbeats"), "the first heartbeat")
    assert work.stop() == 0
    archive.run("status", "--check")
    archive.clock.advance(310)
    assert "`work` has not been running" in get_problems(archive)
    archive.work_once()
    archive.run("status", "--check")


def test_worker_reports_an_unreachable_database(make_archive, private_postgres):
    archive = make_archive(postgres=private_postgres, pooled=False)
    work = archive.work()
    assert work.metric("chronicles_database_down") == 0
    private_postgres.stop()
    archive.clock.advance(11)
    wait_until(lambda: work.metric("chronicles_database_down") == 1, "the gauge to rise")
    private_postgres.start()
    wait_until(lambda: archive.clock.advance(2) or work.metric("chronicles_database_down") == 0,
               "the gauge to fall")
