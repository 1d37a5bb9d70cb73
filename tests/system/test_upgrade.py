"""What a released version stored opens whole after `migrate`."""

import json
import re
import subprocess

import pytest

from support.postgres import OWNER, find_postgres_program
from support.releases import VERSIONS, Release

# `work` writes these with the time at which it runs.
TIME_DEPENDENT = re.compile(r".*\.updated_at|.*/events\?after=0\.(last_id|items\.\d+\.id)")


@pytest.fixture(params=VERSIONS)
def release(request):
    return Release(request.param)


@pytest.fixture
def upgraded(release, make_archive, store):
    archive = release.restore(make_archive, store)
    assert "Upgraded" in archive.run("migrate").stdout
    return archive


def assert_contains(actual, expected, path, ignored):
    """A later release may add fields to a reply."""
    if isinstance(expected, list):
        assert len(actual) == len(expected), path
        actual, expected = dict(enumerate(actual)), dict(enumerate(expected))
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_contains(actual[name], value, f"{path}.{name}", ignored)
    elif not (ignored and ignored.fullmatch(path)):
        assert actual == expected, path


def assert_replies(archive, expected_replies, ignored=None):
    api = archive.serve()
    for path, expected in expected_replies.items():
        reply = api.get(path).expect(expected["status"])
        if reply.status == 200:
            assert_contains(reply.json, expected["body"], path, ignored)


def count_fights(archive):
    return json.loads(archive.run("status", "--json").stdout)["fights"]


def test_every_route_replies_as_before_and_queued_work_completes(release, upgraded, store):
    status = json.loads(upgraded.run("status", "--json").stdout)
    assert status["rating_backlog"] and status["outbox"] and status["details_in_store"]
    assert {200, 404, 410} == {reply["status"] for reply in release.snapshot["replies"].values()}
    assert_replies(upgraded, release.snapshot["replies"])

    upgraded.work_once()
    status = json.loads(upgraded.run("status", "--json").stdout)
    assert (status["rating_backlog"], status["outbox"]) == (0, 0)
    assert_replies(upgraded, release.snapshot["replies_after_work"], TIME_DEPENDENT)

    upgraded.run("rebuild")
    assert_replies(upgraded, release.snapshot["replies_after_work"], TIME_DEPENDENT)


def test_second_import_of_the_same_packets_doubles_nothing(release, upgraded):
    fight_count = count_fights(upgraded)
    packets = release.snapshot["packets"]
    assert any("key" not in packet for packet in packets)
    summary = upgraded.import_packets(packets, status=None).stdout
    assert " 0 recorded, 0 merged" in summary
    assert count_fights(upgraded) == fight_count
    upgraded.work_once()
    assert_replies(upgraded, release.snapshot["replies_after_work"], TIME_DEPENDENT)


def test_old_export_imports_whole(release, archive):
    export = release.snapshot["export"]
    for _ in range(2):
        archive.run("import", "-", input=export)
        assert count_fights(archive) == len(export.splitlines())


def test_changed_rules_apply_to_stored_fights(upgraded):
    upgraded.work_once()
    api = upgraded.serve()
    for board in ("speed", "first-kills"):
        entries = api.fetch_all_items(f"/v1/worlds/edges/leaderboards/dragon/{board}")
        assert [entry["guild"]["id"] for entry in entries] == ["fair"]
    records = {row["class"]: row for row in api.fetch_all_items("/v1/worlds/edges/pvp")}
    assert set(records) == {"mage", "rodéur"}
    assert (records["rodéur"]["wins"], records["rodéur"]["draws"]) == (0, 2)
    for spelling in ("rodéur", "rode\u0301ur"):
        assert len(api.fetch_all_items("/v1/worlds/edges/fights", opponent=spelling)) == 1


def test_upgraded_schema_equals_a_new_one(upgraded, make_archive):
    def dump_schema(archive):
        text = subprocess.check_output(
            [find_postgres_program("pg_dump"), "--schema-only", "--no-privileges",
             "--exclude-table=*_2[0-9][0-9][0-9]_[0-9][0-9]*", archive.url(OWNER, pooled=False)],
            text=True)
        # PostgreSQL 18 names NOT NULL constraints after the table that first had them.
        text = re.sub(r"CONSTRAINT \w+_not_null\d* ", "", text)
        return [line for line in text.splitlines() if not re.match(r"\\(un)?restrict ", line)]

    assert dump_schema(upgraded) == dump_schema(make_archive())
