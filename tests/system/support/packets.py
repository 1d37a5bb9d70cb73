"""Fight packets with realistic defaults. A field given as None is left out.

    kill(id=7, fighters=[fighter("42", damage=900, guild=guild("north"))], details=details())
    duel("42", "43", winner=2)
    kill(started_at=at(days=3), key=None)

By default, each packet is in the world "ru", has a unique key, starts at START
and lasts five minutes. A kill is of "dragon" on "normal" and takes ten turns.
"""

import itertools
import json
from datetime import datetime, timedelta, timezone

START = datetime(2024, 5, 15, 9, tzinfo=timezone.utc)
_keys = itertools.count(1)


def timestamp(instant):
    """Formats a datetime as the API does."""
    return instant.astimezone(timezone.utc).isoformat(timespec="milliseconds")[:-6] + "Z"


def at(**offset):
    """Returns START plus `offset`, which holds timedelta's arguments."""
    return timestamp(START + timedelta(**offset))


def _omit_none(fields):
    return {name.rstrip("_"): value for name, value in fields.items() if value is not None}


def guild(id, name=None):
    return {"id": id, "name": name or f"Guild {id}"}


def fighter(hero_id="1", **fields):
    """hero_id None makes an NPC; class_ stands for class."""
    defaults = {"hero_id": hero_id, "name": f"Hero {hero_id}", "team": 1, "class": "mage",
                "spec": "fire", "level": 60, "item_level": 231, "damage": 1000}
    return _omit_none(defaults | {name.rstrip("_"): value for name, value in fields.items()})


def details(damage=640):
    return {"turns": [{"turn": 1, "slot": 0, "damage": damage}],
            "cards": [{"slot": 0, "card": "fireball", "name": "Огненный шар", "plays": 9}]}


def packet(**fields):
    """A fight of the unrated mode, with no fighters."""
    fields = {"key": f"fight-{next(_keys)}", "world": "ru", "mode": "open_world",
              "started_at": at()} | fields
    if "ended_at" not in fields:
        start = datetime.fromisoformat((fields["started_at"] or at()).replace("Z", "+00:00"))
        fields["ended_at"] = timestamp(start + timedelta(minutes=5))
    return _omit_none(fields)


def kill(**fields):
    return packet(**{"mode": "raid", "winner": 1, "turns": 10, "fighters": [fighter()],
                     "opponent": {"id": "dragon", "name": "Пепельный дракон"}} | fields)


def duel(first="1", second="2", **fields):
    return packet(**{"mode": "duel", "winner": 1, "turns": 5,
                     "fighters": [fighter(first), fighter(second, team=2)]} | fields)


def ndjson(packets):
    return "".join(json.dumps(packet, ensure_ascii=False) + "\n" for packet in packets).encode()
