"""Which database may upload to and delete from a location of the object store."""

import json
import subprocess

import pytest

from support.bucket import OWNER_MARKER
from support.packets import at, details, kill
from support.postgres import OWNER, SUPERUSER, Postgres, find_postgres_program
from support.waiting import wait_until

ADOPT_COMMAND = "chronicles store adopt --yes"


def make_fights(*ids):
    return [kill(id=id, details=details(id)) for id in ids]


def make_june_fight(id):
    return kill(id=id, started_at=at(days=30), details=details(id))


def count_rows(archive, table):
    return archive.value(f"SELECT count(*) FROM {table}")


def restore_copy(source, make_archive, store):
    copy = make_archive(store=store, migrated=False)
    dump = subprocess.check_output(
        [find_postgres_program("pg_dump"), "-Fc", source.url(OWNER, pooled=False)])
    subprocess.run([find_postgres_program("pg_restore"), "--no-owner", "--no-privileges",
                    "--single-transaction", "--dbname", copy.url(OWNER, pooled=False)],
                   input=dump, check=True)
    copy.run("migrate")
    return copy


def make_archive_without_marker(make_archive, store):
    """An archive in the state that `migrate` leaves one of 0.1.0 in."""
    archive = make_archive(store=store, migrated=False)
    archive.run("migrate")
    archive.load(make_fights(1, 2))
    store.delete(OWNER_MARKER)
    archive.sql("DELETE FROM store_state; INSERT INTO store_state DEFAULT VALUES")
    return archive


def assert_refused(archive, **settings):
    assert ADOPT_COMMAND in archive.work_once(status=1, **settings).stderr
    assert ADOPT_COMMAND in archive.run("status", "--check", status=1).stderr


def drop_may(archive):
    archive.run("month", "drop", "2024-05", "--yes")


def test_first_upload_writes_the_marker(make_archive, store):
    archive = make_archive(store=store)
    archive.load([kill(id=9)])
    assert store.keys(markers=True) == []
    archive.load(make_fights(1))
    assert store.keys(markers=True) == [OWNER_MARKER]
    marker = json.loads(store.get(OWNER_MARKER).body)
    assert marker["archive"] == archive.value("SELECT archive_id::text FROM store_state")
    assert marker["database"].startswith(
        archive.value("SELECT system_identifier::text FROM pg_control_system()"))


@pytest.mark.parametrize("has_marker", [True, False])
def test_mistyped_prefix_loses_nothing(make_archive, store, has_marker):
    if has_marker:
        archive = make_archive(store=store)
        archive.load(make_fights(1, 2))
    else:
        archive = make_archive_without_marker(make_archive, store)
    keys = store.keys() + store.keys(markers=True)
    archive.import_packets(make_fights(3, 4))
    assert_refused(archive, S3_PREFIX="hroniky", OUTBOX_LIMIT=1)
    assert store.keys() + store.keys(markers=True) == keys
    assert count_rows(archive, "outbox") == 2

    archive.work_once()
    archive.run("status", "--check")
    api = archive.serve()
    for id in (1, 2, 3, 4):
        assert api.json(f"/v1/fights/{id}/details") == details(id)


def test_restored_copy_uploads_but_deletes_only_after_adoption(make_archive, store):
    production = make_archive(store=store)
    production.load(make_fights(1, 2))
    copy = restore_copy(production, make_archive, store)
    copy.load([make_june_fight(3)])
    copy.run("status", "--check")
    drop_may(copy)
    assert_refused(copy)
    assert (len(store.keys()), count_rows(copy, "object_deletions")) == (3, 2)

    assert "another database" in copy.run("store", "adopt").stdout
    assert_refused(copy)
    copy.run("store", "adopt", "--yes")
    copy.run("status", "--check")
    drop_may(production)
    assert_refused(production)
    assert len(store.keys()) == 3
    copy.work_once()
    assert len(store.keys()) == 1


def test_running_worker_follows_adoption(make_archive, store):
    production = make_archive(store=store)
    production.load(make_fights(1))
    work = production.work()
    production.import_packets([make_june_fight(2)])
    wait_until(lambda: len(store.keys()) == 2, "the upload")
    restore_copy(production, make_archive, store).run("store", "adopt", "--yes")
    production.clock.advance(2)
    drop_may(production)
    assert ADOPT_COMMAND in work.wait_for_log("store_refused")["cause"]
    assert len(store.keys()) == 2

    production.run("store", "adopt", "--yes")
    production.clock.advance(6)
    wait_until(lambda: len(store.keys()) == 1, "the deletion")


def test_promoted_standby_is_the_owner(make_archive, private_postgres, store):
    archive = make_archive(store=store, postgres=private_postgres, pooled=False)
    archive.load(make_fights(1))
    with Postgres() as standby:
        standby.run(find_postgres_program("pg_basebackup"), "--pgdata", standby.data,
                    "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--dbname",
                    private_postgres.url(role=SUPERUSER))
        standby.start()
        private_postgres.stop()
        standby.sql("SELECT pg_promote()")
        archive.postgres = standby
        drop_may(archive)
        archive.work_once()
    assert store.keys() == []


def test_archive_from_before_markers_becomes_the_owner_and_its_copy_does_not(make_archive, store):
    production = make_archive_without_marker(make_archive, store)
    copy = restore_copy(production, make_archive, store)
    copy.load([make_june_fight(3)])
    drop_may(copy)
    assert_refused(copy)
    assert len(store.keys()) == 3

    drop_may(production)
    production.work_once()
    production.run("status", "--check")
    assert len(store.keys()) == 1


def test_second_archive_in_one_location_never_deletes(make_archive, store):
    make_archive(store=store).load(make_fights(1))
    marker = store.get(OWNER_MARKER).body
    second = make_archive(store=store)
    second.load(make_fights(1))
    second.load(make_fights(2))
    drop_may(second)
    assert_refused(second)
    assert (len(store.keys()), store.get(OWNER_MARKER).body) == (2, marker)


def test_adoption_of_an_empty_location_warns_and_resumes_uploads(make_archive, store):
    archive = make_archive(store=store)
    archive.load(make_fights(1))
    archive.settings["S3_PREFIX"] = "moved"
    assert "Check S3_BUCKET and S3_PREFIX" in archive.run("store", "adopt").stdout
    archive.run("store", "adopt", "--yes")
    archive.load(make_fights(2))
    assert "moved/ru/2024/05/15/2.json.gz" in store.keys()


def test_unreadable_marker_is_a_store_failure_and_permits_nothing(make_archive, r2):
    archive = make_archive(store=r2)
    archive.load(make_fights(1))
    drop_may(archive)
    r2.includes_markers = True
    r2.fail("forbidden", method="GET", times=2)
    assert "403 AccessDenied" in archive.work_once(status=1).stderr
    assert (r2.count("DELETE"), count_rows(archive, "object_deletions")) == (0, 1)
    r2.fail("forbidden", method="PUT")
    assert "403 AccessDenied" in archive.run("store", "adopt", "--yes", status=1).stderr
