"""Records and first kills as a polling bot sees them."""

import contextlib
from datetime import timedelta

import pytest

from support.packets import details, fighter, guild, kill, timestamp
from support.replication import start_standby
from support.waiting import wait_until


def make_kill(archive, hours_ago=1, **fields):
    return kill(started_at=timestamp(archive.clock.now() - timedelta(hours=hours_ago)), **fields)


def list_events(world, **parameters):
    return world.api.fetch_all_items(f"{world.path}/events", **parameters)


def summarize_events(events):
    return [(event["type"], (event["hero"] or event["guild"] or {}).get("id"), event["value"],
             event["previous"]) for event in events]


def test_first_kills_and_broken_records_create_events(world):
    def make_solo_kill(hero, damage, guild_id=None):
        return make_kill(world.archive, fighters=[
            fighter(hero, damage=damage, guild=guild_id and guild(guild_id))])

    [first] = world.add(make_solo_kill("1", 1000, "a"))
    assert sorted(summarize_events(list_events(world))) == [
        ("guild_first_kill", "a", None, None), ("world_first_kill", "a", None, None)]
    assert {event["fight_id"] for event in list_events(world)} == {first}

    world.add(make_solo_kill("2", 1000, "a"))  # a tie is no record, and a second kill no first
    world.add(make_solo_kill("3", 1001))
    world.add(make_solo_kill("4", 10, "b"))
    world.add(make_solo_kill("3", 2000))
    assert summarize_events(list_events(world, limit=1))[2:] == [
        ("record", "3", 100.1, 100), ("guild_first_kill", "b", None, None),
        ("record", "3", 200, 100.1)]
    record = list_events(world)[2]
    assert (record["metric"], record["difficulty"], record["opponent"]["id"]) == (
        "damage", "normal", "dragon")


def test_each_record_in_one_batch_creates_an_event(world):
    world.add(kill())
    world.add(*(make_kill(world.archive, hours_ago=9 - order,
                          fighters=[fighter(hero, damage=damage)])
                for order, (hero, damage) in enumerate([("a", 2000), ("b", 1500), ("c", 3000)])))
    assert summarize_events(list_events(world)) == [
        ("record", "a", 200, 100), ("record", "c", 300, 200)]


def test_older_fights_of_the_same_batch_hold_records_and_first_kills(world):
    world.add(kill(fighters=[fighter("old", damage=2000, guild=guild("a"))]), *(
        make_kill(world.archive, fighters=[fighter(hero, damage=damage, guild=guild("a"))])
        for hero, damage in (("lower", 1500), ("higher", 3000))))
    assert summarize_events(list_events(world)) == [("record", "higher", 300, 200)]


def test_moderating_a_hero_keeps_the_record_of_a_queued_fight(world):
    world.add(kill(fighters=[fighter("a", damage=1000)]))
    world.harness.add([make_kill(world.archive, world=world.id,
                                 fighters=[fighter("a", damage=2000)])])
    world.archive.run("hero", "unban", world.id, "a")
    world.harness.run_worker_and_expire_cache()
    assert summarize_events(list_events(world)) == [("record", "a", 200, 100)]


def test_after_resumes_from_an_id_and_latest_skips_existing_events(world):
    world.add(kill())
    path = f"{world.path}/events"
    assert world.api.json(path) == {"items": [], "next_cursor": None, "last_id": "0"}
    for damage in (2000, 3000):
        world.add(make_kill(world.archive, fighters=[fighter(damage=damage)]))
    first, second = list_events(world)
    assert world.api.json(path, limit=1)["last_id"] == first["id"]
    assert list_events(world, after=first["id"]) == [second]
    for after in ("latest", second["id"]):
        page = world.api.json(path, after=after)
        assert (page["items"], page["last_id"]) == ([], second["id"])


def test_old_fights_merges_seasons_and_rebuilds_create_no_events(world):
    world.add(make_kill(world.archive, 26, fighters=[fighter("1", guild=guild("a"))]))
    world.add(make_kill(world.archive, 25, fighters=[fighter("2", damage=2000)]))
    assert list_events(world) == []
    record = make_kill(world.archive, fighters=[fighter("3", damage=3000)])
    world.add(record)
    world.add(record | {"details": details()})
    world.harness.open_season(world.id, record["started_at"])
    world.harness.run_worker_and_expire_cache()
    world.harness.remove_season(world.id)
    world.archive.run("rebuild")
    world.harness.run_worker_and_expire_cache()
    assert summarize_events(list_events(world)) == [("record", "3", 300, 200)]


def test_moderation_hides_events_and_reverting_it_repeats_none(world):
    world.add(kill())
    [id] = world.add(make_kill(world.archive,
                               fighters=[fighter("2", damage=2000, guild=guild("a"))]))
    all_events = list_events(world)
    first_kill = [event for event in all_events if event["type"] == "guild_first_kill"]
    assert (len(all_events), len(first_kill)) == (2, 1)
    for command, action, undo_action, arguments, expected in (
            (world.harness.hero, "hide", "show", [world.id, "2"], first_kill),
            (world.harness.hero, "ban", "unban", [world.id, "2"], []),
            (world.harness.fight, "unrank", "rank", [id], [])):
        command(action, *arguments)
        world.harness.run_worker_and_expire_cache()
        assert list_events(world) == expected, action
        command(undo_action, *arguments)
        world.harness.run_worker_and_expire_cache()
        assert list_events(world) == all_events, undo_action


def test_a_new_kill_with_a_banned_hero_creates_no_guild_event(world):
    world.add(kill(winner=2, fighters=[fighter("cheat")]))
    world.harness.hero("ban", world.id, "cheat")
    for hero in ("cheat", "fair"):
        world.add(make_kill(world.archive, fighters=[fighter(hero, guild=guild("a"))]))
    assert summarize_events(list_events(world)) == [
        ("world_first_kill", None, None, None), ("guild_first_kill", "a", None, None)]


def test_a_record_follows_corrections_of_its_fight(world):
    world.add(kill())
    packet = make_kill(world.archive, fighters=[fighter("2", damage=3000)])
    world.add(packet)
    [original] = list_events(world)

    def correct_fight(revision, hero, damage, **fields):
        world.add(packet | {"revision": revision, "fighters": [fighter(hero, damage=damage)]}
                  | fields)
        return summarize_events(list_events(world))

    assert correct_fight(1, "2", 2000) == [("record", "2", 200, 100)]
    assert correct_fight(2, "2", 4000) == [("record", "2", 400, 100)]
    assert list_events(world)[0]["id"] == original["id"]
    assert correct_fight(3, "3", 5000) == [("record", "3", 500, 100)]
    assert correct_fight(4, "3", 1000) == []
    assert correct_fight(5, "3", 6000) == [("record", "3", 600, 100)]
    assert correct_fight(6, "3", 6000, winner=2) == []


def test_first_kills_follow_corrections_which_set_no_record_against_themselves(world):
    packet = make_kill(world.archive, fighters=[fighter(guild=guild("a"))])
    world.add(packet)
    packet |= {"revision": 1, "fighters": [fighter(damage=2000, guild=guild("b"))]}
    world.add(packet)
    assert summarize_events(list_events(world)) == [
        ("world_first_kill", "b", None, None), ("guild_first_kill", "b", None, None)]
    last_id = list_events(world)[-1]["id"]
    world.add(packet | {"revision": 2, "opponent": {"id": "hydra"}})
    assert [event["opponent"]["id"] for event in list_events(world)] == ["hydra", "hydra"]
    assert list_events(world, after=last_id) == list_events(world)


def add_record(archive, damage):
    archive.load([make_kill(archive, fighters=[fighter(damage=damage)])])


def poll_events(archive, after):
    page = archive.serve().json("/v1/worlds/ru/events", after=after)
    assert int(page["last_id"]) < 2**53
    return [event["value"] for event in page["items"]], page["last_id"]


@pytest.mark.parametrize("recovery", ["restore", "failover"])
def test_event_ids_rise_across_lost_commits(make_archive, private_postgres, recovery):
    archive = make_archive(postgres=private_postgres, pooled=False)
    archive.load([kill()])
    add_record(archive, 2000)
    with contextlib.ExitStack() as stack:
        if recovery == "restore":
            private_postgres.sql(f"CREATE DATABASE backup TEMPLATE {archive.database}")
        else:
            standby = stack.enter_context(start_standby(private_postgres))
            standby.sql("SELECT pg_promote()")
        # More events than the 32 sequence values that PostgreSQL logs in advance.
        archive.load([make_kill(archive, fighters=[fighter(damage=3000 + index)])
                      for index in range(40)])
        values, last_id = poll_events(archive, 0)
        assert len(values) == 41

        if recovery == "restore":
            archive.database = "backup"
        else:
            archive.postgres = standby
        assert poll_events(archive, last_id) == ([], last_id)
        add_record(archive, 2500)
        assert poll_events(archive, last_id)[0] == [250]
        for daemon in archive.daemons:
            daemon.stop()


def test_event_ids_rise_when_the_clock_steps_back(archive):
    archive.load([kill()])
    archive.clock.jump(7200)
    add_record(archive, 2000)
    _, last_id = poll_events(archive, "latest")
    archive.clock.jump(-14400)
    add_record(archive, 3000)
    assert poll_events(archive, last_id)[0] == [300]


def test_a_bot_sees_each_event_once_with_two_copies_of_work_that_restart(archive):
    archive.load([kill()])
    api, copies = archive.serve(), [archive.work(), archive.work()]
    seen, last_id = [], api.json("/v1/worlds/ru/events", after="latest")["last_id"]

    def poll_page():
        nonlocal last_id
        archive.clock.advance(61)
        page = api.json("/v1/worlds/ru/events", after=last_id, limit=2)
        last_id = page["last_id"]
        seen.extend(page["items"])
        return page["items"]

    for step in range(2, 10):
        archive.import_packets([make_kill(archive, fighters=[
            fighter(str(step), damage=step * 1000, guild=guild(str(step)))])])
        poll_page()
        if step % 3 == 0:
            copies.pop(0).kill()
            copies.append(archive.work())
    wait_until(lambda: not poll_page() and len(seen) >= 16, "every event")
    assert sorted(summarize_events(seen)) == (
        [("guild_first_kill", str(step), None, None) for step in range(2, 10)]
        + [("record", str(step), step * 100, step * 100 - 100) for step in range(2, 10)])
