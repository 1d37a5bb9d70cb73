"""What `work` does with the outbox and the object store."""

import base64
import gzip
import hashlib
import json
import random

import pytest

from support.packets import at, details, kill
from support.random_fights import RandomFights
from support.waiting import wait_until

MINUTE = 60


def make_key(id, revision=None, prefix="hroniki"):
    return f"{prefix}/ru/2024/05/15/{id}{f'.{revision}' if revision else ''}.json.gz"


def make_fights(*ids):
    return [kill(id=id, details=details(id)) for id in ids]


def read_stored_details(store, key):
    return json.loads(gzip.decompress(store.get(key).body))


def list_outbox_ids(archive):
    return [id for id, in archive.sql("SELECT fight_id FROM outbox ORDER BY 1")]


def wait_for_empty_outbox(archive):
    wait_until(lambda: not list_outbox_ids(archive), "an empty outbox")


def wait_for_failure(archive):
    wait_until(lambda: archive.value(
        "SELECT bool_and(due_at > leased_until) FROM outbox"), "every upload to be deferred")


def make_abandoned_fight():
    return kill(id=1, key="one", ending="left", details=details(1))


def make_finished_fight():
    return kill(key="one", details=details(2))


def test_details_are_uploaded_to_their_key_and_deleted_from_the_outbox(make_archive, store):
    archive = make_archive(store=store, S3_PREFIX="/летопись 1/a+b/")
    archive.load([kill(id=7, started_at="2024-05-16T02:59:59+03:00", details=details()), kill()])
    key = make_key(7, prefix="летопись 1/a+b")
    assert store.keys() == [key]
    assert read_stored_details(store, key) == details()
    headers = store.get(key).headers
    assert headers["Content-Type"] == "application/json"
    assert headers["Content-Encoding"] == "gzip"
    assert headers["Cache-Control"] == "no-transform"
    assert list_outbox_ids(archive) == []
    assert archive.value("SELECT sent FROM outbox_totals") == 1


@pytest.mark.parametrize("kind", ["store", "r2"])
def test_large_object_round_trips(make_archive, request, kind):
    store = request.getfixturevalue(kind)
    large = {"log": [base64.b85encode(random.Random(1).randbytes(2_400_000)).decode()]}
    archive = make_archive(store=store, DETAILS_EXTRA="log")
    archive.load([kill(id=1, details=large)])
    assert len(store.get(make_key(1)).body) > 2_000_000
    assert archive.serve().json("/v1/fights/1")["details"] == large


def test_details_stay_in_the_outbox_without_a_store(archive):
    archive.load(make_fights(1))
    assert list_outbox_ids(archive) == [1]


def test_existing_object_is_never_overwritten(make_archive, store):
    """As after a restore: the same ids again, for the same fight and for others."""
    make_archive(store=store).load(make_fights(1, 2))
    store.put(make_key(2, 2), b"not even gzip")
    store.put(make_key(3), bytes(100_000))
    before = {key: store.get(key).body for key in store.keys()}

    restored = make_archive(store=store)
    restored.load(make_fights(1, 3) + [kill(id=2, details=details(99))])
    assert {key: store.get(key).body for key in before} == before
    assert set(store.keys()) - set(before) == {make_key(2, 3), make_key(3, 2)}
    api = restored.serve()
    assert [api.json(f"/v1/fights/{id}/details") for id in (1, 2, 3)] == [
        details(1), details(99), details(3)]


def test_object_created_just_before_the_put_is_not_overwritten(make_archive, r2):
    archive = make_archive(store=r2)
    archive.import_packets(make_fights(1))
    r2.fail("held", method="PUT", times=1)
    archive.work()
    wait_until(lambda: r2.count("PUT"), "the PUT")
    r2.put(make_key(1), b"someone else's")
    r2.clear_fault()
    wait_for_empty_outbox(archive)
    assert r2.get(make_key(1)).body == b"someone else's"
    assert read_stored_details(r2, make_key(1, 2)) == details(1)


def test_put_whose_response_was_lost_leaves_one_object(make_archive, r2):
    archive = make_archive(store=r2)
    archive.import_packets(make_fights(1))
    r2.fail("lost reply", method="PUT")
    archive.work_once(status=1)
    assert list_outbox_ids(archive) == [1]
    r2.clear_fault()
    archive.run("outbox", "retry")
    archive.work_once()
    assert (r2.keys(), list_outbox_ids(archive)) == ([make_key(1)], [])


@pytest.mark.parametrize("fault", ["throttling", "error", "conflict", "request timeout"])
def test_transient_error_is_retried_and_logged_without_a_settings_hint(make_archive, r2, fault):
    archive = make_archive(store=r2)
    r2.fail(fault, method="PUT", times=1)
    archive.load(make_fights(1))
    assert r2.keys() == [make_key(1)]
    r2.fail(fault, method="PUT")
    archive.import_packets(make_fights(2))
    log = archive.work_once(status=1).stderr
    assert "store_failed" in log and "S3_" not in log


@pytest.mark.parametrize("error", [(501, "NotImplemented"), (400, "InvalidArgument")])
def test_store_without_conditional_put_gets_uploads_without_overwrites(make_archive, r2, error):
    archive = make_archive(store=r2)
    r2.conditional_put_error = error
    r2.put(make_key(2), b"another object")
    archive.load(make_fights(1, 2))
    assert r2.keys() == [make_key(1), make_key(2, 2), make_key(2)]
    assert r2.get(make_key(2)).body == b"another object"
    assert r2.count("PUT") == 2


@pytest.mark.parametrize("path, prefix", [("/archive", "archive/hroniki"),
                                          ("/archive/a/", "a/archive/hroniki")])
def test_endpoint_that_names_the_bucket_is_refused_with_equivalent_settings(
        make_archive, r2, path, prefix):
    archive = make_archive(store=r2)
    archive.import_packets(make_fights(1))
    endpoint = r2.settings["S3_ENDPOINT"] + path
    for command in ("work", "serve", "export"):
        error = archive.run(command, status=2, S3_ENDPOINT=endpoint).stderr
        assert "already names the bucket" in error and f"S3_PREFIX={prefix} " in error
    archive.work_once(S3_PREFIX=prefix)
    assert [f"/archive/{key}" for key in r2.keys()] == [f"{path.rstrip('/')}/archive/{make_key(1)}"]


def test_virtual_hosted_endpoint_is_refused(make_archive, r2):
    """The archive has nothing to upload, so no request goes to either host."""
    archive = make_archive(store=r2)
    error = archive.work_once(status=2, S3_ENDPOINT="https://archive.s3.region.invalid").stderr
    assert "in its host" in error and "S3_PREFIX=archive/hroniki " in error
    archive.work_once(S3_ENDPOINT="https://archive.invalid")


def test_retry_delay_doubles_up_to_six_hours(make_archive, r2):
    archive = make_archive(store=r2)
    archive.import_packets(make_fights(1))
    r2.fail("forbidden")
    for minutes in (1, 2, 4, 8, 16, 32, 64, 128, 256, 360, 360):
        assert "403 AccessDenied" in archive.work_once(status=1).stderr
        assert archive.value("SELECT due_at - leased_until FROM outbox").seconds == minutes * MINUTE
        if minutes == 8:
            archive.clock.advance(7 * MINUTE)
            archive.work_once()
        archive.clock.advance(minutes * MINUTE)
    assert r2.count() == 11


def test_first_success_reschedules_deferred_uploads(make_archive, r2):
    archive = make_archive(store=r2)
    archive.import_packets(make_fights(1, 2, 3))
    r2.fail("down")
    archive.work_once(status=1)
    r2.clear_fault()
    archive.work_once()
    assert list_outbox_ids(archive) == [1, 2, 3]
    archive.load(make_fights(4))
    assert (len(r2.keys()), list_outbox_ids(archive)) == (4, [])


def test_upload_deferred_while_the_clock_was_ahead_is_rescheduled(make_archive, r2):
    archive = make_archive(store=r2)
    archive.import_packets(make_fights(1))
    r2.fail("down")
    archive.clock.jump(24 * 60 * MINUTE)
    archive.work_once(status=1)
    archive.clock.jump(-24 * 60 * MINUTE)
    r2.clear_fault()
    archive.work_once()
    assert list_outbox_ids(archive) == []


def test_running_worker_recovers_from_an_outage_and_logs_it_once(make_archive, r2):
    archive = make_archive(store=r2)
    r2.fail("no bucket")
    work = archive.work()
    archive.import_packets(make_fights(*range(1, 11)))
    wait_for_failure(archive)
    r2.clear_fault()
    archive.clock.advance(MINUTE + 1)
    wait_for_empty_outbox(archive)
    assert ["NoSuchBucket" in line["cause"] for line in work.logs("store_failed")] == [True]
    assert len(work.logs("store_recovered")) == 1
    assert work.metric("chronicles_outbox_uploaded_total") == 10
    assert work.metric("chronicles_outbox_failures_total") == 10


def test_failing_store_is_not_sent_the_whole_backlog(make_archive, r2):
    archive = make_archive(store=r2)
    archive.import_packets(make_fights(*range(1, 201)))
    r2.fail("forbidden")
    archive.work_once(status=1)
    assert r2.count() < 100
    assert len(list_outbox_ids(archive)) == 200


def test_two_workers_upload_concurrently_and_each_fight_once(make_archive, r2):
    archive = make_archive(store=r2)
    archive.import_packets(make_fights(*range(1, 201)))
    r2.fail("held", method="PUT")
    archive.work(), archive.work()
    wait_until(lambda: r2.count("PUT") == 128, "both workers to reach their job limit")
    r2.clear_fault()
    wait_for_empty_outbox(archive)
    assert (len(r2.keys()), r2.count("PUT")) == (200, 200)


def test_lease_of_a_killed_worker_expires(make_archive, r2):
    archive = make_archive(store=r2)
    archive.import_packets(make_fights(1))
    r2.fail("hanging", times=1)
    work = archive.work()
    wait_until(r2.count, "the upload to begin")
    work.kill()
    archive.work_once()
    assert list_outbox_ids(archive) == [1]
    archive.clock.advance(31)
    archive.work_once()
    assert r2.keys() == [make_key(1)]


def test_stopped_worker_releases_its_leases(make_archive, r2):
    archive = make_archive(store=r2)
    archive.import_packets(make_fights(1))
    r2.fail("hanging", times=1)
    work = archive.work()
    wait_until(r2.count, "the upload to begin")
    assert work.stop() == 0
    archive.work_once()
    assert r2.keys() == [make_key(1)]


def test_an_upload_that_ends_while_the_database_is_down_is_not_repeated(
        make_archive, private_postgres, r2):
    archive = make_archive(store=r2, postgres=private_postgres, pooled=False)
    archive.import_packets(make_fights(1))
    r2.fail("held", method="PUT")
    work = archive.work()
    wait_until(lambda: r2.count("PUT"), "the PUT")
    private_postgres.stop()
    r2.clear_fault()
    work.wait_for_log("outbox_failed")
    private_postgres.start()
    wait_for_empty_outbox(archive)
    assert r2.count() == 2


def test_oldest_details_over_outbox_limit_are_lost_and_counted(make_archive, r2):
    archive = make_archive(store=r2)
    for id in (3, 1, 2):
        archive.import_packets(make_fights(id))
        archive.clock.advance(1)
    r2.fail("down")
    archive.work_once(status=1)
    assert list_outbox_ids(archive) == [1, 2, 3]

    work = archive.work(OUTBOX_LIMIT=1)
    assert work.wait_for_log("details_lost")["count"] == 2
    assert list_outbox_ids(archive) == [2]
    assert archive.value("SELECT sum(count) FROM persistent_counters WHERE kind = 'loss'") == 2
    api = archive.serve()
    assert api.json("/v1/fights/3")["details_state"] == "lost"
    assert api.json("/v1/fights/3", details="false")["details_state"] == "lost"
    assert api.get("/v1/fights/1/details").status == 410
    assert api.json("/v1/fights/2")["details"] == details(2)


@pytest.mark.parametrize("key", ["known", None])
def test_lost_details_are_restored_when_their_fight_is_resent(make_archive, r2, key):
    archive = make_archive(store=r2)
    lost = kill(id=1, key=key, details=details(1))
    archive.import_packets([lost] + make_fights(2))
    r2.fail("lost reply", method="PUT")
    archive.work_once(status=1, OUTBOX_LIMIT=1)
    r2.clear_fault()
    api = archive.serve(CACHE_TTL=0)
    assert api.json("/v1/fights/1")["details_state"] == "lost"

    assert "1 merged, 1 duplicate" in archive.import_packets([lost, lost]).stdout
    assert api.json("/v1/fights/1")["details"] == details(1)
    archive.clock.advance(16 * MINUTE)
    archive.work_once()
    assert r2.keys() == [make_key(1, 2), make_key(2)]
    assert api.json("/v1/fights/1")["details"] == details(1)


def test_burst_over_outbox_limit_is_not_lost_while_uploads_succeed(make_archive, r2):
    archive = make_archive(store=r2, OUTBOX_LIMIT=1)
    archive.load(make_fights(1, 2, 3))
    archive.import_packets(make_fights(*range(4, 101)))
    archive.work()
    wait_for_empty_outbox(archive)
    assert len(r2.keys()) == 100


def test_object_of_details_that_a_merge_replaces_is_deleted(make_archive, store):
    archive = make_archive(store=store)
    archive.load([make_abandoned_fight()])
    archive.load([make_finished_fight()])
    assert store.keys() == [make_key(1, 2)]
    assert read_stored_details(store, make_key(1, 2)) == details(2)
    assert archive.value("SELECT count(*) FROM object_deletions") == 0


def test_deletion_retries_after_outage_and_skips_object_with_hash_mismatch(make_archive, r2):
    archive = make_archive(store=r2)
    archive.load(make_fights(1, 2) + [kill(id=3, started_at=at(days=30), details=details())])
    r2.put(make_key(2), gzip.compress(b'{"from":"another archive"}'))
    archive.run("month", "drop", "2024-05", "--yes")
    r2.fail("forbidden", method="DELETE")
    archive.work_once(status=1)
    r2.clear_fault()
    archive.clock.advance(MINUTE + 1)
    archive.work_once()
    assert r2.keys() == [make_key(2), "hroniki/ru/2024/06/14/3.json.gz"]
    assert archive.value("SELECT count(*) FROM object_deletions") == 0


@pytest.mark.parametrize("flags, kept", [
    ([], []), (["--keep-details"], [make_key(1), make_key(2)])])
def test_month_drop_discards_queued_details_unless_keep_details_is_set(
        make_archive, r2, flags, kept):
    archive = make_archive(store=r2)
    archive.load(make_fights(1))
    archive.import_packets(make_fights(2))
    archive.run("month", "drop", "2024-05", "--yes", *flags)
    archive.work_once()
    assert (r2.keys(), list_outbox_ids(archive)) == (kept, [])


@pytest.mark.parametrize("uploader_survives", [True, False])
def test_deletion_is_repeated_after_an_upload_in_flight(make_archive, r2, uploader_survives):
    archive = make_archive(store=r2)
    archive.import_packets([make_abandoned_fight()])
    r2.fail("held", method="PUT", times=1)
    work = archive.work()
    wait_until(lambda: r2.count("PUT"), "the first PUT")
    archive.import_packets([make_finished_fight()])
    wait_until(lambda: archive.value("SELECT due_at = put_deadline FROM object_deletions"),
               "the deletion to find no object")
    wait_for_empty_outbox(archive)
    if uploader_survives:
        r2.clear_fault()
        wait_until(lambda: r2.count("DELETE") and not r2.get(make_key(1)), "the repeated deletion")
    else:
        work.kill()
        r2.clear_fault()
        wait_until(lambda: r2.get(make_key(1)), "the late PUT to take effect")
        archive.clock.advance(16 * MINUTE)
        archive.work_once()
    assert r2.keys() == [make_key(1, 2)]


def test_merge_replaces_lost_details(make_archive, r2):
    archive = make_archive(store=r2)
    archive.import_packets([make_abandoned_fight()] + make_fights(2))
    r2.fail("lost reply", method="PUT")
    archive.work_once(status=1, OUTBOX_LIMIT=1)
    r2.clear_fault()
    archive.load([make_finished_fight()])
    archive.clock.advance(16 * MINUTE)
    archive.work_once()
    assert r2.keys() == [make_key(1, 2), make_key(2)]
    assert archive.serve().json("/v1/fights/1")["details"] == details(2)


def test_merges_and_faults_with_two_workers_leave_only_current_objects(make_archive, r2):
    archive = make_archive(store=r2)
    rng, random_fights = random.Random(3), RandomFights(seed=3)
    workers = [archive.work(), archive.work()]
    for _ in range(12):
        r2.fail(rng.choice(["lost reply", "forbidden", "held"]),
                method=rng.choice(["GET", "PUT", "DELETE"]), times=rng.randrange(4))
        archive.import_packets(random_fights.packets(25), status=None)
        archive.clock.advance(5)
    r2.clear_fault()
    assert [worker.stop() for worker in workers] == [0, 0]
    archive.clock.advance(7 * 60 * MINUTE)
    archive.work_once()
    hashes = archive.sql("SELECT details_hash FROM fights WHERE details_hash IS NOT NULL")
    assert archive.value("SELECT max(details_revision) FROM fights") > 1
    assert sorted(hashlib.sha256(gzip.decompress(r2.get(key).body)).digest()
                  for key in r2.keys()) == sorted(bytes(digest) for digest, in hashes)
