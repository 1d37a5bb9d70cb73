"""Dead letters of HTTP and import. Those of the feed are in test_feed.py."""

import json
import zlib

import pytest

from support.imports import parse_import_counts
from support.intake import list_dead_letters, wait_for_status, wait_for_counter_value
from support.packets import details, duel, fighter, guild, kill, ndjson
from support.releases import Release

DAY = 86400


def run_retry(archive, *arguments, **settings):
    return archive.run("dead-letters", "retry", *arguments, **settings).stdout.strip()


def test_packets_in_an_unknown_mode_are_stored_once_and_retried(archive):
    intake = archive.intake()
    packets = [kill(mode="siege") for _ in range(100)]
    intake.post(packets + packets[:3]).expect(422)
    reordered = json.dumps(dict(reversed(packets[0].items())) | {"trace": 7}, indent=1)
    intake.post(reordered.encode()).expect(422)
    wait_for_status(intake, rejected=104, dead_letters=104, feed_dead_letters=0)
    assert intake.metric("chronicles_intake_dead_letters_total") == 104
    letters = list_dead_letters(archive)
    assert [json.loads(letter["text"]) for letter in letters] == packets
    assert {letter["origin"] for letter in letters} == {"http"}

    archive.run("mode", "add", "siege", "boss")
    assert run_retry(archive) == "Stored: 100. Still refused: 0."
    assert intake.post(packets[0]).json["results"][0]["status"] == "duplicate"
    assert not list_dead_letters(archive)


def test_letter_holds_only_allowed_fields_with_their_exact_values(archive):
    def make_packet(extra):
        return kill(key="k", opponent={"id": "ogre"} | extra, fighters=[
            fighter("a", name="Ash\ud83d", guild=guild("g") | extra, **extra), fighter("a")],
            details={"turns": [{"turn": 1} | extra], "loot": {"chance": 0.1}} | extra, **extra)

    intake = archive.intake(DETAILS_EXTRA="loot")
    private = {"mail": "SECRET", "nul\0": "SECRET"}
    mistyped = [kill(fighters={"0": private}), kill(place=private), kill(turns=[private]),
                kill(details={"cards": private}), [kill(**private)]]
    body = json.dumps([make_packet(private) | {"id": 5}, *mistyped]).encode()
    intake.post(body).expect(422)
    letters = list_dead_letters(archive)
    assert json.loads(letters[0]["text"]) == make_packet({})
    assert "cannot be in a fight twice" in letters[0]["reason"]
    assert "SECRET" not in json.dumps(letters)
    assert run_retry(archive) == "Stored: 0. Still refused: 6."


def test_text_that_cannot_be_filtered(archive):
    oversized = [kill(padding="x" * (4 << 20)), kill(padding=[[]] * 250_000)]
    archive.intake().post(b'{"world": \xff\n' + ndjson(oversized)).expect(422)
    assert run_retry(archive) == "Stored: 0. Still refused: 3."
    letters = list_dead_letters(archive)
    assert [letter["text"] for letter in letters] == ['{"world": \ufffd', None, None]
    for letter, cause in zip(letters, ["UTF-8", "4 MiB", "250000"]):
        assert cause in letter["reason"]


def test_request_gets_503_if_its_letter_cannot_be_stored(archive):
    intake = archive.intake()
    archive.sql("REVOKE INSERT ON dead_letters FROM chronicles_writer")
    packets = [kill(), kill(world=None)]
    intake.post(packets).expect(503)
    intake.post(kill()).expect(200)
    assert "permission denied" in intake.wait_for_log("dead_letters_failed")["cause"]
    archive.sql("GRANT INSERT ON dead_letters TO chronicles_writer")
    results = intake.post(packets).expect(200).json["results"]
    assert [result["status"] for result in results] == ["duplicate", "rejected"]
    wait_for_status(intake, recorded=2, rejected=1, dead_letters=1)


@pytest.mark.parametrize("origin", ["http", "import"])
def test_conflict_is_reported_and_stays_until_it_replaces_the_fight(archive, origin):
    packets = [duel(key="k", winner=1), duel(key="k", winner=2)]
    if origin == "http":
        intake = archive.intake()
        results = intake.post(packets).expect(200).json["results"]
        assert [(result["status"], result["conflicts"]) for result in results] == [
            ("recorded", []), ("duplicate", ["winner"])]
        wait_for_status(intake, conflicts=1, dead_letters=1)
        assert intake.metric("chronicles_intake_conflicts_total") == 1
    else:
        result = archive.import_packets(packets)
        assert parse_import_counts(result) == {"recorded": 1, "duplicate": 1}
        assert "Found conflicts in 1 of them" in result.stdout
        assert "conflict: (standard input):2: winner" in result.stderr

    assert run_retry(archive) == "Stored: 0. Still refused: 1."
    [letter] = list_dead_letters(archive)
    assert (letter["origin"], letter["reason"]) == (origin, "conflicts with fight 1 on winner")
    assert archive.value("SELECT winner FROM fights") == 1
    archive.run("dead-letters", "retry", "--replace", status=2)
    assert run_retry(archive, "--id", letter["id"], "--replace") == "Stored: 1. Still refused: 0."
    assert archive.value("SELECT winner FROM fights") == 2


def test_letter_expires_30_days_after_its_latest_receipt(archive):
    intake = archive.intake()
    once, twice = kill(mode="once"), kill(mode="twice")
    intake.post([once, twice]).expect(422)
    archive.clock.jump(29 * DAY)
    intake.post(twice).expect(422)
    archive.work_once()
    first, second = list_dead_letters(archive)
    assert first["received_at"] < second["received_at"]
    archive.clock.jump(2 * DAY)
    archive.work_once()
    assert list_dead_letters(archive) == [second]


def post_invalid_packets(intake, keys):
    for start in range(0, len(keys), 4000):
        intake.post([{"key": key} for key in keys[start:start + 4000]]).expect(422)


def assert_totals_match_rows(archive):
    assert archive.sql("SELECT letter_count, byte_count FROM dead_letter_totals") == archive.sql(
        "SELECT count(*), coalesce(sum(get_dead_letter_bytes(reason, frame)), 0) FROM dead_letters")


def count_rows_read(archive):
    """Closes the other sessions first, because a backend reports its statistics on exit."""
    sessions = ("FROM pg_stat_activity WHERE datname = current_database() "
                "AND usename = 'chronicles_writer'")
    archive.sql(f"SELECT pg_terminate_backend(pid, 10000) {sessions}")
    return archive.value("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables "
                         "WHERE relname = 'dead_letters'")


def test_20000_letters_are_kept_and_each_command_reads_a_linear_row_count(make_archive):
    letter_count = 20_000
    archive = make_archive(pooled=False)
    archive.sql("ALTER TABLE dead_letters SET (autovacuum_enabled = off); ANALYZE dead_letters")
    intake = archive.intake()
    post_invalid_packets(intake, range(letter_count))
    assert intake.stop() == 0
    assert count_rows_read(archive) < 100
    for arguments, expected_output, max_rows_read in [
            (["list", "--id", 19_999], "19999\t", 10),
            (["list"], "\n20000\t", 2 * letter_count),
            (["retry"], "Stored: 0. Still refused: 20000.", 4 * letter_count),
            (["drop", "--yes"], "Dropped: 20000.", 3 * letter_count)]:
        previous_count = count_rows_read(archive)
        assert expected_output in archive.run("dead-letters", *arguments).stdout
        assert 0 < count_rows_read(archive) - previous_count < max_rows_read, arguments
    assert archive.sql("SELECT letter_count, byte_count FROM dead_letter_totals") == [(0, 0)]


def test_byte_limit_evicts_least_recently_received_letters_as_a_loss(make_archive):
    archive = make_archive(pooled=False)
    intake = archive.intake()
    post_invalid_packets(intake, range(1000, 5000))
    disk_bytes = archive.value("SELECT pg_total_relation_size('dead_letters')")
    assert 0.7 < disk_bytes / archive.value("SELECT byte_count FROM dead_letter_totals") < 1.1
    # Simulates a full table.
    archive.sql("UPDATE dead_letter_totals SET byte_count = 1 << 30")
    archive.clock.jump(1)
    post_invalid_packets(intake, [1000, *range(5000, 5100)])
    assert intake.stop() == 0
    assert count_rows_read(archive) < 1000

    evicted_count = 4100 - archive.value("SELECT count(*) FROM dead_letters")
    assert 99 <= evicted_count <= 102  # compressed sizes differ slightly
    wait_for_counter_value(archive, "loss", "dead_letters_over_limit", evicted_count)
    assert archive.sql("SELECT id FROM dead_letters ORDER BY id LIMIT 2") == [
        (1,), (evicted_count + 2,)]
    assert -400 < archive.value("SELECT byte_count - (1 << 30) FROM dead_letter_totals") <= 0


def test_totals_follow_every_change(archive):
    intake = archive.intake()
    intake.post([kill(mode="siege"), kill(mode="chess")]).expect(422)
    post_invalid_packets(intake, [1, 2, 1, 3])
    post_invalid_packets(intake, [3, 4])
    assert_totals_match_rows(archive)
    archive.run("mode", "add", "siege", "boss")  # also lengthens the reason of "chess"
    assert run_retry(archive) == "Stored: 1. Still refused: 5."
    assert_totals_match_rows(archive)
    archive.run("dead-letters", "drop", "--id", 3)
    assert archive.value("SELECT letter_count FROM dead_letter_totals") == 4
    archive.sql("TRUNCATE dead_letters")
    assert_totals_match_rows(archive)


def test_expiry_deletes_more_than_one_batch(archive):
    archive.sql("INSERT INTO dead_letters (received_at, reason, frame) "
                "SELECT now(), '', '' FROM generate_series(1, 10001)")
    archive.clock.jump(31 * DAY)
    archive.work_once()
    assert archive.value("SELECT count(*) FROM dead_letters") == 0
    assert_totals_match_rows(archive)


def test_frame_stored_by_the_first_release_is_listed_and_retried(make_archive, r2):
    archive = Release("0.1.0").restore(make_archive, r2)
    envelope = {"$schemaRef": "chronicles/fight/1",
                "message": kill(key="old", mode="siege", details=details())}
    archive.sql("INSERT INTO dead_letters (received_at, reason, frame) "
                "VALUES ('2020-01-01', 'unknown mode', %s)",
                [zlib.compress(json.dumps(envelope).encode())])
    archive.run("migrate")
    assert_totals_match_rows(archive)
    archive.work_once()
    [letter] = list_dead_letters(archive)
    assert json.loads(letter["text"]) == envelope
    archive.run("mode", "add", "siege", "boss")
    assert run_retry(archive) == "Stored: 1. Still refused: 0."
