"""One fight, one record: what the writer stores, within one batch and across several."""

import gzip
import json

import pytest
from support.imports import parse_import_counts, parse_rejections, get_table_digests
from support.intake import list_dead_letters
from support.packets import at, details, duel, fighter, guild, kill, ndjson
from support.postgres import WRITER
from support.waiting import wait_until


@pytest.fixture(scope="module")
def shared(make_module_archive):
    archive = make_module_archive()
    return archive, archive.intake()


@pytest.fixture(params=["one batch", "a batch each"])
def send(shared, request):
    """Posts packets under keys of the test's own, and returns their results."""
    def post(*packets):
        packets = [one | {"key": one.get("key") and request.node.name + one["key"]}
                   for one in packets]
        batches = [packets] if request.param == "one batch" else [[one] for one in packets]
        return [result for batch in batches for result in shared[1].post(batch).json["results"]]
    return post


@pytest.fixture(scope="module")
def api(shared):
    return shared[0].serve()


@pytest.fixture
def get_fight(api):
    return lambda result: api.json(f"/v1/fights/{result['id']}")


def list_fields(fight, *names):
    return [tuple(one[name] for name in names) for one in fight["fighters"]]


def get_id_indexes(results):
    ids = [result["id"] for result in results]
    return [ids.index(id) for id in ids]


def get_statuses(results):
    return [result["status"] for result in results]


def test_key_matches_nearest_start_within_72_hours_in_its_world(send):
    offsets = [{}, {"hours": 72}, {"hours": -72}, {"hours": 72, "milliseconds": 1}, {"hours": 30},
               {"hours": 40}]
    results = send(kill(key="a", world="eu"),
                   *(kill(key="a", winner=None, started_at=at(**offset)) for offset in offsets))
    assert get_id_indexes(results) == [0, 1, 1, 1, 4, 1, 4]
    assert not any(result.get("warnings") for result in results)


def test_reused_key_records_different_fights_with_warning(send):
    packets = [duel(key="a"), duel(key="a", winner=2, started_at=at(minutes=10)),
               duel("3", "4", key="a"), kill(key="a"), kill(key="a", opponent={"id": "ogre"}),
               kill(key="a", mode="dungeon", ending="left", started_at=at(hours=3))]
    results = send(*packets, *packets)
    assert get_statuses(results) == ["recorded"] * 6 + ["duplicate"] * 6
    assert get_id_indexes(results) == [*range(6)] * 2
    warnings = [result.get("warnings", []) for result in results]
    assert [len(texts) for texts in warnings] == [0] + [1] * 5 + [0] * 6
    assert warnings[1][0].startswith("key ")


@pytest.mark.parametrize("fields", [
    {"started_at": at(minutes=5)}, {"winner": None}, {"ending": "left"},
    {"fighters": [fighter(damage=0)]}])
def test_later_report_is_no_rematch_unless_every_condition_holds(send, fields):
    results = send(kill(key="a"), kill(**{"key": "a", "started_at": at(minutes=10)} | fields))
    assert get_id_indexes(results) == [0, 0]


def test_numbers_replace_zero_placeholders(send, get_fight):
    def report(first, second, **fields):
        return duel(key="a", fighters=[fighter("a", damage=first),
                                       fighter("b", team=2, damage=second)], **fields)

    results = send(report(0, 0, winner=None, turns=0), report(500, 300))
    fight = get_fight(results[0])
    assert (results[1]["status"], results[1]["conflicts"]) == ("merged", [])
    assert (fight["turns"], list_fields(fight, "damage")) == (5, [(500,), (300,)])


@pytest.mark.parametrize("order", [1, -1])
def test_roster_and_numbers_combine_in_either_order(send, get_fight, order):
    roster = [{"hero_id": "a", "name": "Ash", "class": "mage", "deck": ["spark"]},
              {"hero_id": "b", "team": 2, "class": "monk", "guild": guild("g")}]
    numbers = [{"hero_id": "b", "damage": 300}, {"hero_id": "a", "damage": 500}]
    results = send(*[duel(key="a", fighters=roster),
                     duel(key="a", fighters=numbers, winner=None)][::order])
    fight = get_fight(results[0])
    assert list_fields(fight, "hero_id", "name", "team", "class", "damage", "result") == [
        ("b", None, 2, "monk", 300, "loss"), ("a", "Ash", 1, "mage", 500, "win")]
    assert fight["fighters"][1]["deck"]["items"] == ["spark"]
    assert fight["fighters"][0]["guild"]["id"] == "g"


def test_heroes_of_either_report_are_kept(send, get_fight):
    results = send(*(kill(key="a", fighters=[fighter(id) for id in ids])
                     for ids in ("a", "ab", "ca")))
    assert get_statuses(results) == ["recorded", "merged", "merged"]
    assert list_fields(get_fight(results[0]), "hero_id") == [("a",), ("b",), ("c",)]


def test_hero_that_would_shift_slots_of_details_is_a_conflict(send, get_fight):
    results = send(kill(key="a", details=details()),
                   kill(key="a", fighters=[fighter(), fighter("2")]))
    assert (results[1]["status"], results[1]["conflicts"]) == ("duplicate", ["fighters"])
    assert list_fields(get_fight(results[0]), "hero_id") == [("1",)]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("fighters, expected", [
    ([], [("1", "mage", None), ("2", "mage", None)]), ([{"hero_id": "1"}], [("1", "mage", None)])])
def test_left_report_gives_finished_one_no_outcome(send, get_fight, order, fighters, expected):
    left = kill(key="a", ending="left", fighters=[fighter(), fighter("2")], details=details())
    results = send(*[kill(key="a", winner=None, turns=None, fighters=fighters), left][::order])
    fight = get_fight(results[0])
    assert (fight["winner"], fight["turns"], fight["details"]) == (None, None, None)
    assert list_fields(fight, "hero_id", "class", "damage") == expected
    assert results[1]["conflicts"] == []


def test_conflict_is_reported_on_every_send_and_changes_nothing(send, get_fight):
    other = duel(key="a", winner=2, turns=6,
                 fighters=[fighter("2", team=2, damage=7), fighter("1", damage=0)])
    results = send(duel(key="a"), other, other)
    assert get_statuses(results) == ["recorded", "duplicate", "duplicate"]
    assert results[1] == results[2]
    assert results[1]["conflicts"] == ["winner", "turns", "fighters[0].damage"]
    fight = get_fight(results[0])
    assert (fight["winner"], list_fields(fight, "damage")) == (1, [(1000,), (1000,)])


def test_only_stated_boss_damage_conflicts(send):
    results = send(kill(key="a", fighters=[fighter(boss_damage=800)]), kill(key="a"),
                   kill(key="a", fighters=[fighter(boss_damage=1000)], place="here"))
    assert [result["conflicts"] for result in results] == [[], [], ["fighters[0].boss_damage"]]


def test_correction_replaces_fight_and_resends_change_nothing(send, get_fight):
    earlier = [kill(key="a", place="here", details=details()),
               kill(key="a", started_at=at(minutes=1), engine_version="2")]
    correction = duel("3", "4", key="a", revision=2)
    results = send(*earlier, correction, *earlier, correction, kill(key="a", revision=1))
    assert get_statuses(results) == ["recorded", "merged", "merged"] + ["duplicate"] * 4
    assert get_id_indexes(results) == [0] * 7
    fight = get_fight(results[0])
    assert [fight[name] for name in ("mode", "place", "opponent", "details")] == [
        "duel", None, None, None]
    assert list_fields(fight, "hero_id") == [("3",), ("4",)]


def test_correction_prefers_compatible_fight_among_equal_starts(send):
    results = send(duel(key="a"), duel("3", "4", key="a"),
                   duel("3", "4", key="a", winner=2, revision=1))
    assert get_id_indexes(results) == [0, 1, 1]


def test_pvp_winner_must_be_a_listed_team(send):
    results = send(duel(winner=840), duel(winner=0), duel(winner=3, fighters=[]), kill(winner=2))
    assert get_statuses(results) == ["rejected"] + ["recorded"] * 3
    assert results[0]["error"].startswith("winner is 840")


def test_a_stated_difficulty_replaces_the_default(shared, send):
    results = send(kill(key="a"), kill(key="a", difficulty="heroic"),
                   kill(key="a", difficulty="mythic"))
    assert [result["status"] for result in results] == ["recorded", "merged", "duplicate"]
    assert shared[0].value("SELECT difficulty FROM fights WHERE id = %s",
                           [results[0]["id"]]) == "heroic"


def test_a_pvp_fight_with_a_winner_needs_two_teams(send):
    team = [fighter("1"), fighter("2")]
    results = send(duel(fighters=team), duel(fighters=team, winner=None), duel(fighters=[]),
                   kill(fighters=team))
    assert [result["status"] for result in results] == ["rejected"] + ["recorded"] * 3
    assert results[0]["error"].startswith("fighters are all on one team")


def test_the_export_of_a_one_sided_merge_can_be_imported(make_archive):
    source, target = make_archive(), make_archive()
    source.import_packets([duel(key="a", fighters=[fighter()], winner=None),
                           duel(key="a", fighters=[])])
    exported = json.loads(source.run("export").stdout)
    no_teams = exported | {"id": 2, "fighters": [fighter(team=None)]}
    done = target.import_packets([exported, no_teams], status=1)
    assert exported["winner"] == 1 and parse_rejections(done).keys() == {2}


def test_build_with_fingerprint_of_different_stored_build_is_rejected(archive):
    archive.import_packets([kill(fighters=[fighter(gear=["sword"])])])
    archive.sql("UPDATE builds SET items = '{other}'")
    done = archive.import_packets([kill(fighters=[fighter(), fighter("2", gear=["sword"])])],
                                  status=1)
    assert parse_rejections(done)[1].startswith("fighters[1].gear has the fingerprint")


def test_equidistant_packet_merges_into_fight_stored_first(archive):
    archive.import_packets([kill(key="a", id=9, started_at=at(hours=100)), kill(key="a", id=3)])
    archive.import_packets([kill(key="a", started_at=at(hours=50), place="here", winner=None)])
    assert archive.sql("SELECT id FROM fights WHERE place = 'here'") == [(9,)]


def test_replaced_details_get_a_new_revision(archive):
    def merge(**fields):
        result = archive.import_packets([kill(key="a", **fields)])
        assert "duplicate" not in parse_import_counts(result)
        state = archive.sql("SELECT details_revision, details_lost, details_hash IS NOT NULL "
                            "FROM fights")[0]
        return state, [(revision, json.loads(gzip.decompress(body)))
                       for revision, body in archive.sql("SELECT revision, body FROM outbox")]

    bare = [fighter(damage=None)]
    assert merge(ending="left", fighters=[]) == ((1, False, False), [])
    assert merge(ending="left", fighters=[], details=details(1)) == (
        (1, False, True), [(1, details(1))])
    assert merge(ending="left", fighters=bare, details=details(1)) == (
        (1, False, True), [(1, details(1))])
    archive.sql("DELETE FROM outbox")  # as after an upload
    assert merge(ending="left", details=details(2)) == ((2, False, True), [(2, details(2))])
    assert merge(fighters=bare) == ((3, False, False), [])
    assert archive.sql("SELECT revision FROM object_deletions") == [(1,)]
    assert merge(fighters=bare, details=details(3)) == ((3, False, True), [(3, details(3))])
    archive.sql("DELETE FROM outbox; UPDATE fights SET details_lost = true")
    assert merge(fighters=[], place="here") == ((3, True, True), [])
    assert merge(details=details(4)) == ((4, False, True), [(4, details(4))])


def test_a_merge_queues_the_fighters_that_it_displaced(archive):
    before = [fighter(hero, damage=None, guild=guild("g")) for hero in ("1", None, "2")]
    for packet in [kill(key="a", fighters=before, unranked=True), kill(key="a"), kill(key="a"),
                   kill(key="a", place="here")]:
        archive.import_packets([packet])
    assert archive.sql("SELECT reason::text, displaced_heroes, displaced_guilds FROM rating_queue "
                       "ORDER BY id") == [
        ("recorded", None, None), ("merged", ["1", "2"], ["g"]), ("merged", None, None)]
    assert archive.value("SELECT unranked FROM fights")


def test_packet_in_dropped_month_is_rejected(archive):
    archive.load([kill(key="a", started_at="2024-05-31T23:00:00Z")])
    archive.run("month", "drop", "2024-05", "--yes")
    june = "2024-06-01T00:00:00Z"
    done = archive.import_packets([kill(), kill(key="a", started_at=june), kill(started_at=june)],
                                  status=1)
    assert parse_rejections(done) == {
        1: "started_at is in 2024-05, a month that was dropped",
        2: "key belongs to a fight in 2024-05, a month that was dropped"}


def replace_packets(archive, *packets, **options):
    return archive.run("import", "--replace", "-", input=ndjson(packets), **options)


def test_replace_corrects_by_id_or_key_and_survives_resends(archive):
    originals = [kill(key="a", id=1), kill(key="b", id=2), kill(key=None, id=3, turns=3)]
    archive.load(originals)
    exported = [json.loads(line) for line in archive.run("export").stdout.splitlines()]
    assert parse_import_counts(replace_packets(archive, *exported, *originals)) == {"duplicate": 6}

    corrections = [duel(key=None, id=1), kill(key="b", opponent={"id": "ogre"}, turns=None),
                   kill(key=None, id=3, turns=4)]
    assert parse_import_counts(replace_packets(archive, *corrections)) == {"merged": 3}
    assert archive.sql("SELECT id, mode, opponent_id, turns FROM fights ORDER BY id") == [
        (1, "duel", None, 5), (2, "raid", "ogre", None), (3, "raid", "dragon", 4)]
    before = get_table_digests(archive)
    assert parse_import_counts(replace_packets(archive, *corrections)) == {"duplicate": 3}
    late_report = corrections[1] | {"turns": 9}
    assert parse_import_counts(archive.import_packets([*originals, *corrections, late_report])) == {
        "duplicate": 7}
    assert get_table_digests(archive) == before

    assert parse_import_counts(archive.import_packets([kill(key="b", revision=1)])) == {"merged": 1}
    assert parse_import_counts(replace_packets(archive, originals[0])) == {"merged": 1}
    done = replace_packets(archive, kill(id=1, world="eu"), status=1)
    assert parse_rejections(done) == {1: "id 1 is held by another fight"}


def test_both_sides_of_lost_conflicts_are_dead_letters(archive):
    roster = [fighter("1", damage=None, deck=["spark"]), fighter("2", team=2, damage=None)]
    first = duel(key="a", winner=2, ending="finished", fighters=roster)
    third = duel(key="a", turns=6)
    intake = archive.intake()
    results = [intake.post([one]).json["results"][0] for one in (first, duel(key="a"), third)]
    assert [result["conflicts"] for result in results] == [[], ["winner"], ["turns"]]
    assert archive.sql("SELECT winner, turns FROM fights") == [(1, 5)]
    assert [json.loads(letter["text"]) for letter in list_dead_letters(archive)] == [first, third]


def test_ratings_follow_a_correction(world):
    world.add(kill(key="a", fighters=[fighter("1", damage=9000, guild=guild("g"))]),
              kill(fighters=[fighter("2")]))
    world.add(kill(key="a", revision=1, opponent={"id": "ogre"}, fighters=[fighter("3")]))
    assert world.board() == [(1, "2", 100)]
    world.add(duel("1", "2", key="a"), replace=True)
    world.harness.check_all()


@pytest.mark.parametrize("key", ["a", None])
def test_resend_adds_extra_sections_to_uploaded_details(make_archive, r2, key):
    archive = make_archive(store=r2)
    sent = kill(key=key, details=details() | {"loot": [0.1], "chat": {"text": "gg"}})
    for sections, status in [(None, "recorded"), ("loot", "merged"), ("loot,chat", "merged"),
                             ("loot", "duplicate"), (None, "duplicate")]:
        result = archive.import_packets([sent], DETAILS_EXTRA=sections)
        assert parse_import_counts(result) == {status: 1}
        archive.work_once()
    assert json.loads(archive.run("export").stdout)["details"] == sent["details"]
    assert len(r2.keys()) == 1 and archive.value("SELECT count(*) FROM dead_letters") == 0


def test_extra_section_that_cannot_be_added_is_a_conflict(make_archive):
    archive = make_archive(DETAILS_EXTRA="loot,chat")
    results = archive.intake().post([kill(key="a", details=details() | {name: [1]})
                                     for name in ("loot", "chat")]).json["results"]
    assert results[1]["conflicts"] == ["details"]
    wait_until(lambda: archive.value("SELECT count(*) FROM dead_letters") == 1)


def test_resend_restores_missing_details(make_archive, r2):
    archive = make_archive(store=r2)
    packets = [kill(id=1, details=details(1)), kill(id=2, details=details(2))]
    archive.load(packets)
    keys = r2.keys()
    r2.delete(keys[0])
    r2.requests.clear()
    assert parse_import_counts(archive.import_packets(packets * 2)) == {"duplicate": 4}
    archive.load(packets)
    assert r2.count("PUT") == 1 and r2.keys() == keys
    assert archive.serve().json("/v1/fights/1")["details"] == details(1)


def test_correction_deletes_object_that_awaits_verification(make_archive, r2):
    archive = make_archive(store=r2)
    archive.load([kill(key="a", details=details())])
    archive.import_packets([kill(key="a", details=details())])
    archive.load([kill(key="a", revision=1)])
    assert r2.keys() == []


def count_rows_read(archive):
    # A backend publishes its statistics when it exits.
    wait_until(lambda: archive.value("SELECT count(*) FROM pg_stat_activity WHERE usename = %s "
                                     "AND datname = current_database()", [WRITER]) == 0)
    return archive.value("SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_user_tables "
                         "WHERE relname = 'merge_keys' OR relname LIKE 'fights%'")


def test_packet_reads_bounded_rows_however_often_its_key_was_used(make_archive):
    archive = make_archive(pooled=False)
    unfinished = duel("x", "y", key="lobby", id=9999, winner=None)
    rematches = [duel(key="lobby", started_at=at(minutes=minute), ended_at=at(minutes=minute))
                 for minute in range(1, 1501)]
    result = archive.import_packets([unfinished, *rematches])
    assert parse_import_counts(result) == {"recorded": 1501}
    before = count_rows_read(archive)
    late_reports = [duel("x", "y", key="lobby", started_at=at(minutes=750)),
                    rematches[99] | {"place": "here"}]
    assert parse_import_counts(archive.import_packets(late_reports)) == {"merged": 2}
    assert 0 < count_rows_read(archive) - before < 500
    assert archive.value("SELECT winner FROM fights WHERE id = 9999") == 1
