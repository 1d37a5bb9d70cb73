"""Opening seasons, also backdated or in the future, and removing them."""

from datetime import timedelta

from support.packets import at, duel, fighter, guild, kill, timestamp


def test_backdated_season_reassigns_fights_and_its_removal_reverts_that(world):
    def make_kill(milliseconds, turns):
        return kill(started_at=at(milliseconds=milliseconds), turns=turns,
                    fighters=[fighter(guild=guild("7"))])

    before, at_boundary, _ = world.add(make_kill(-1, 10), make_kill(0, 5), duel())
    world.harness.open_season(world.id, at(), "Лето")
    world.harness.run_worker_and_expire_cache()
    assert world.get()["seasons"][1] == {"number": 2, "name": "Лето", "started_at": at()}
    assert [world.fight(id)["season"] for id in (before, at_boundary)] == [1, 2]
    assert (world.board(season=1), world.board()) == ([(1, "1", 100)], [(1, "1", 200)])
    assert (world.items("/pvp", "fights", season=1), world.items("/pvp", "fights")) == ([], [2])
    assert world.items("/leaderboards/dragon/speed", "fight_id") == [at_boundary]
    assert world.items("/leaderboards/dragon/first-kills", "fight_id") == [before]

    world.harness.remove_season(world.id)
    world.harness.run_worker_and_expire_cache()
    assert world.board() == [(1, "1", 200)]
    assert world.get("/leaderboards/dragon", season=2) is None

    # The number is used again, and nothing of the removed season is left under it.
    world.harness.open_season(world.id, at(days=1))
    world.harness.run_worker_and_expire_cache()
    assert world.board() == world.items("/pvp", "fights") == []


def test_future_season_becomes_the_default_when_it_starts(world):
    world.add(kill())
    world.harness.open_season(world.id, timestamp(world.archive.clock.now() + timedelta(hours=1)))
    world.harness.run_worker_and_expire_cache()
    assert (world.get()["season"], world.board(season=2)) == (1, [])
    assert world.board() == [(1, "1", 100)]
    world.archive.clock.advance(3600)
    world.harness.refresh()
    assert (world.get()["season"], world.board()) == (2, [])


def test_a_season_starts_now_by_default_and_always_after_the_last(world):
    world.add(kill())
    world.archive.run("season", "remove", world.id, status=1)
    earliest = timestamp(world.archive.clock.now() - timedelta(seconds=1))
    world.archive.run("season", "open", world.id.upper())
    start = world.api.json(world.path)["seasons"][1]["started_at"]
    assert earliest <= start <= timestamp(world.archive.clock.now())
    for too_early in (start, at()):
        rejection = world.archive.run("season", "open", world.id, "--at", too_early, status=1)
        assert start[:10] in rejection.stderr
    world.archive.run("season", "open", world.id, "--at", "soon", status=2)
    assert "nowhere" in world.archive.run("season", "open", "nowhere", status=1).stderr
