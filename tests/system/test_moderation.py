"""Hiding and banning heroes and unranking fights, and undoing each."""

import pytest

from support.client import quote_segment
from support.differential import DifferentialHarness
from support.packets import at, details, duel, fighter, guild, kill, timestamp

HIDDEN_ID = "таинственный-id"
BOARD = "/v1/worlds/ru/leaderboards/dragon"


def test_hidden_hero_is_absent_from_every_response_until_shown(archive):
    hero = fighter(HIDDEN_ID, name="Incognita", damage=5000, guild=guild("7"), deck=["ward"])
    other = fighter("2", guild=guild("7"))
    now = timestamp(archive.clock.now())
    harness = DifferentialHarness(archive)
    for packets in ([kill(started_at=now, fighters=[other])],
                    [kill(started_at=now, fighters=[hero, other], details=details()),
                     duel(fighters=[hero, other | {"team": 2}])]):
        harness.add(packets)
        harness.run_worker_and_expire_cache()
    requests = [request for route in harness.requests() for request in route
                if quote_segment(HIDDEN_ID) not in request[0]] + [("/v1/worlds/ru/events", {})]

    def find_mentions():
        texts = [(path, harness.api.get(path, **parameters).text) for path, parameters in requests]
        return {path for path, text in texts if HIDDEN_ID in text or "Incognita" in text}

    assert {"/v1/worlds/ru/heroes/2/fights", "/v1/worlds/ru/events"} < find_mentions()
    harness.hero("hide", "ru", HIDDEN_ID)
    harness.refresh(seconds=61)
    assert find_mentions() == set()
    harness.check_all()
    harness.api.get(BOARD, around=HIDDEN_ID).expect(404)
    shown = harness.check("/v1/fights/2")["fighters"][0]
    assert (shown["hidden"], shown["guild"], shown["deck"]) == (True, None, None)

    harness.hero("show", "ru", HIDDEN_ID)
    harness.run_worker_and_expire_cache()
    assert harness.check(BOARD)["items"][0]["hero"]["id"] == HIDDEN_ID
    harness.check_all()


def test_hero_can_be_hidden_before_their_fights_are_rated(world):
    [id] = world.harness.add([kill(world=world.id, fighters=[fighter(HIDDEN_ID)])])
    world.harness.hero("hide", world.id, HIDDEN_ID)
    assert HIDDEN_ID not in world.api.get(f"/v1/fights/{id}").expect(200).text
    world.api.get(f"{world.path}/heroes/{quote_segment(HIDDEN_ID)}/fights").expect(404)
    world.harness.run_worker_and_expire_cache()
    assert world.board() == world.items("/heroes", "id") == []


def test_a_banned_hero_stays_visible_but_off_the_boards(world):
    cheat = fighter("cheat", damage=9000, guild=guild("7"))
    [id, _] = world.add(kill(fighters=[cheat, fighter("fair", guild=guild("7")), fighter("third")]),
                        duel("cheat", "fair"))
    world.harness.hero("ban", world.id, "cheat")
    world.add(kill(fighters=[cheat | {"damage": 9900}]))
    assert world.board() == world.board(class_="mage") == [(1, "fair", 100), (1, "third", 100)]
    profile = world.get("/heroes/cheat")
    assert (profile["banned"], profile["bests"], profile["pvp"][0]["wins"]) == (True, [], 1)
    assert world.fight(id)["fighters"][0]["ratings"] == {}
    assert world.items("/leaderboards/dragon/first-kills", "fight_id") == []

    # The two flags are independent.
    world.harness.hero("hide", world.id, "cheat")
    world.harness.hero("show", world.id, "cheat")
    world.harness.run_worker_and_expire_cache()
    assert len(world.board()) == 2
    world.harness.hero("unban", world.id, "cheat")
    world.harness.run_worker_and_expire_cache()
    assert world.board()[0] == (1, "cheat", 990)


def create_guild_kill(minute, turns, guild_id, *other_fighters):
    members = [fighter(f"{guild_id}-{index}", guild=guild(guild_id)) for index in range(2)]
    return kill(ended_at=at(minutes=minute), turns=turns, fighters=[*members, *other_fighters])


@pytest.mark.parametrize("drop", ["never", "before the ban", "after the ban"])
def test_a_kill_with_a_banned_hero_on_team_one_is_no_guilds_kill(archive, drop):
    archive.clock.set(at(hours=1))
    harness = DifferentialHarness(archive)
    # The guest has no guild and no value, so nothing but the team links it to these kills.
    guest = fighter("guest", damage=None)
    first, fastest, other, clean = harness.add([
        create_guild_kill(1, 2, "a", guest), create_guild_kill(2, 1, "a", guest),
        create_guild_kill(3, 5, "b", guest | {"team": 2}), create_guild_kill(4, 9, "a")])
    harness.run_worker_and_expire_cache()
    archive.clock.set(at(days=40))

    def read_state():
        harness.refresh()
        boards = [[item["fight_id"] for item in harness.check(f"{BOARD}/{name}")["items"]]
                  for name in ("speed", "first-kills")]
        harness.check("/v1/worlds/ru/guilds/a")
        return boards, [(event["type"], event["guild"] and event["guild"]["id"])
                        for event in harness.api.fetch_all_items("/v1/worlds/ru/events")]

    unbanned = ([[fastest, other], [first, other]],
                [("world_first_kill", "a"), ("guild_first_kill", "a"), ("record", None),
                 ("guild_first_kill", "b")])
    banned = ([[other, clean], [other, clean]],
              [("world_first_kill", None), ("record", None), ("guild_first_kill", "b")])
    if drop == "before the ban":
        harness.drop_month("2024-05")
    harness.hero("hide", "ru", "guest")
    assert read_state() == unbanned
    harness.hero("ban", "ru", "guest")
    assert read_state() == banned
    if drop == "after the ban":
        harness.drop_month("2024-05")
    archive.run("rebuild")
    assert read_state() == banned
    harness.hero("unban", "ru", "guest")
    assert read_state() == unbanned


def test_next_best_result_replaces_that_of_an_unranked_fight(world):
    def create_kill(day, turns, **fields):
        return kill(started_at=at(days=day), turns=turns, fighters=[fighter(guild=guild("7"))],
                    **fields)

    cheated, fair, fixed = world.add(
        create_kill(0, 1, key="cheated"), create_kill(1, 10), duel())
    world.harness.fight("unrank", cheated)
    world.harness.fight("unrank", fixed)
    world.add(create_kill(0, 1, key="cheated", details=details()))  # a merge keeps it unranked
    for board in ("", "/first-kills", "/speed"):
        assert world.items(f"/leaderboards/dragon{board}", "fight_id") == [fair]
    assert world.items("/pvp", "class") == []
    assert (world.items("/days", "fights"), world.items("/days", "kills")) == ([1, 2], [1, 0])
    assert world.fight(cheated)["unranked"]

    world.harness.fight("rank", cheated)
    world.harness.run_worker_and_expire_cache()
    assert world.board() == [(1, "1", 1000)]


@pytest.mark.parametrize("arguments, status, expected_text", [
    (["hero", "hide", "WORLD", "nobody"], 1, "nobody"),
    (["hero", "ban", "nowhere", "1"], 1, "nowhere"),
    (["fight", "unrank", "987654"], 1, "987654"),
    (["fight", "unrank", "first"], 2, "first"),
])
def test_moderating_an_unknown_hero_or_fight_fails_and_names_it(
        world, arguments, status, expected_text):
    world.harness.add([kill(world=world.id)])
    result = world.archive.run(*(part.replace("WORLD", world.id) for part in arguments),
                               status=status)
    assert expected_text in result.stderr
