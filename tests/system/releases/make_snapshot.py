"""Usage: TEST_BINARY=… PYTHONPATH=tests/system /usr/bin/python3 make_snapshot.py VERSION

Fills a small archive with a released binary, and saves what test_upgrade.py needs in VERSION/:
a dump, the store's objects, the packets, an export, and every reply before and after `work`.
"""

import base64
import contextlib
import gzip
import json
import random
import subprocess
import sys
from pathlib import Path

from support.archive import Archive
from support.client import quote_segment
from support.packets import at, details, duel, fighter, guild, kill
from support.postgres import OWNER, Postgres, find_postgres_program
from support.r2 import R2

NOW = at(hours=12)
DECOMPOSED = "rode\u0301ur"


def make_packets(seed, count, day):
    rng = random.Random(seed)

    def make_fighter(hero, **fields):
        return fighter(str(hero), guild=guild(f"g{hero % 2}"), damage=rng.randrange(1, 5000),
                       healing=rng.randrange(900), deck=rng.choices(["ward", "Щит", "😀"], k=3),
                       class_=rng.choice(["mage", "жрец"]), item_level=rng.choice([225, 231]),
                       **fields)

    packets = []
    for index in range(count):
        heroes = rng.sample(range(1, 9), 3)
        fields = {"started_at": at(days=day, minutes=index * 10), "details": details(index),
                  "key": f"{seed}-{index}" if index % 3 else None}
        packets.append(
            kill(fighters=[make_fighter(hero) for hero in heroes], turns=rng.randrange(12),
                 difficulty=rng.choice([None, "heroic"]), **fields) if index % 2 else
            duel(fighters=[make_fighter(heroes[0]), make_fighter(heroes[1], team=2)],
                 winner=rng.randrange(3), **fields))
    return packets


def make_edge_cases():
    """The world "edges" holds what later releases treat differently."""
    return [
        kill(world="edges", turns=2, fighters=[fighter("cheat", guild=guild("cheats"))]),
        kill(world="edges", turns=9, started_at=at(hours=1),
             fighters=[fighter("honest", guild=guild("fair"))]),
        duel(world="edges", key=None, winner=0, turns=0,
             fighters=[fighter("zero", team=0, class_=DECOMPOSED, deck=["two\nlines"]),
                       fighter("one", class_="rodéur")]),
        duel(world="edges", key=None, winner=3),
        kill(world="edges", key=None, opponent={"id": DECOMPOSED}, turns=0),
    ]


def fetch_replies(api):
    replies = {}

    def fetch(path):
        reply = api.get(path)
        replies[path] = {"status": reply.status, "body": reply.json}
        items = reply.json.get("items", [])
        if cursor := reply.json.get("next_cursor"):
            items = items + fetch(f"{path.partition('&cursor=')[0]}&cursor={cursor}")
        return items

    root = "/v1/worlds/ru"
    for path in ("", "/days", "/events?after=0", "/fights?limit=20", "/fights?mode=duel",
                 "/fights?guild=g0", "/heroes?name=her", "/heroes?guild=g1", "/heroes/hidden"):
        fetch(root + path)
    for season in (1, 2):
        fetch(f"{root}/pvp?by=spec&season={season}")
        for kind in ("heroes", "guilds"):
            for entity in fetch(f"{root}/{kind}"):
                fetch(f"{root}/{kind}/{entity['id']}?season={season}")
        for board in fetch(f"{root}/leaderboards?season={season}"):
            path = f"{root}/leaderboards/{quote_segment(board['opponent']['id'])}"
            query = f"difficulty={board['difficulty']}"
            fetch(f"{path}/first-kills?{query}")
            query += f"&season={season}"
            for variant in ("/speed?", "/distribution?", "?limit=3&", "?metric=healing&",
                            "?class=mage&", "?item_level=231&"):
                fetch(path + variant + query)
    for hero in fetch(f"{root}/heroes"):
        fetch(f"{root}/heroes/{hero['id']}/fights?limit=10")
    for fight_id in range(len(make_edge_cases()) + 1, 70):
        fetch(f"/v1/fights/{fight_id}")
        fetch(f"/v1/fights/{fight_id}/details")
    return replies


def fill(archive):
    """Returns the packets, without those of the dropped month."""
    edge_cases, uploaded = make_edge_cases(), make_packets(2, 15, -10) + make_packets(3, 15, 0)
    uploaded += [duel("hidden", "banned"), kill(fighters=[fighter("hidden"), fighter("banned")])]
    archive.load(edge_cases + uploaded + make_packets(1, 15, -60))
    archive.run("season", "open", "ru", "--name", "Summer", "--at", at(days=-5))
    archive.run("hero", "hide", "ru", "hidden")
    archive.run("hero", "ban", "ru", "banned")
    archive.run("hero", "ban", "edges", "cheat")
    archive.run("fight", "unrank", len(edge_cases) + 2)
    archive.run("month", "drop", "2024-03", "--yes")
    archive.work_once()
    merged = kill(started_at=at(hours=5))
    queued = make_packets(4, 8, 0.25) + [merged | {"ending": "left"}, merged]
    archive.import_packets(queued)
    return edge_cases + uploaded + queued


def main(output_directory):
    with Postgres() as postgres, contextlib.closing(R2()) as r2:
        archive = Archive(postgres.create(), migrated=False, store=r2)
        with contextlib.closing(archive):
            archive.clock.set(NOW)
            archive.run("migrate")
            snapshot = {"now": NOW, "packets": fill(archive)}
            dump = subprocess.check_output([find_postgres_program("pg_dump"), "--no-owner",
                                            "--no-privileges", archive.url(OWNER, pooled=False)])
            snapshot["objects"] = {key: base64.b64encode(r2.get(key).body).decode()
                                   for key in r2.keys()}
            snapshot["export"] = archive.run("export").stdout
            snapshot["replies"] = fetch_replies(archive.serve())
            archive.work_once()
            snapshot["replies_after_work"] = fetch_replies(archive.serve())
    output_directory.mkdir(exist_ok=True)
    (output_directory / "dump.sql.gz").write_bytes(gzip.compress(dump, mtime=0))
    (output_directory / "snapshot.json.gz").write_bytes(
        gzip.compress(json.dumps(snapshot).encode(), mtime=0))


if __name__ == "__main__":
    main(Path(__file__).parent / sys.argv[1])
