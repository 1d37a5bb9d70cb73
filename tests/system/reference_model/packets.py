"""Normalizing packets. Absent fields are left out; times are Unix milliseconds."""

import struct
import unicodedata
from datetime import datetime, timedelta, timezone
from decimal import ROUND_HALF_UP, Decimal

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
MODE_SPELLINGS = {"pole_boya": "battleground", "podzemelye": "dungeon", "rejd": "raid",
                  "mirovoj_boss": "world_boss", "mir": "open_world"}
AMOUNTS = ("damage", "boss_damage", "healing", "shields", "shields_unused", "damage_taken",
           "taunts", "kills", "deaths")
BUILDS = ("deck", "talents", "gear")


def normalize_code(value):
    return unicodedata.normalize("NFC", str(value).strip().lower())


def normalize_mode(value):
    return MODE_SPELLINGS.get(normalize_code(value), normalize_code(value))


def parse_number(value):
    return int(Decimal(str(value)).to_integral_value(ROUND_HALF_UP))


def parse_time(value):
    if isinstance(value, str):
        return (datetime.fromisoformat(value) - EPOCH) // timedelta(milliseconds=1)
    return round(value if value >= 10**11 else value * 1000)


def format_time(milliseconds):
    time = EPOCH + timedelta(milliseconds=milliseconds)
    return f"{time:%Y-%m-%dT%H:%M:%S}.{milliseconds % 1000:03}Z"


def _make_number_fields(names):
    return dict.fromkeys(names.split(), parse_number)


PACKET_SCHEMA = {
    "id": int, "key": str, "place": str, "engine_version": str, "unranked": bool,
    "mode": normalize_mode, "started_at": parse_time, "ended_at": parse_time,
    "opponent": {"id": normalize_code, "name": str},
    **dict.fromkeys(["world", "ending", "difficulty"], normalize_code),
    **_make_number_fields("winner turns revision"),
    "fighters": [{
        "hero_id": str, "name": str, **dict.fromkeys(["class", "spec", "role"], normalize_code),
        "guild": {"id": str, "name": str}, **_make_number_fields("team level item_level"),
        **dict.fromkeys(AMOUNTS, parse_number), **dict.fromkeys(BUILDS, sorted),
    }],
    "details": {
        "enemies": [{"id": str, "name": str, "boss": bool,
                     **_make_number_fields("slot health damage damage_taken")}],
        "turns": [_make_number_fields("turn slot damage healing shields damage_taken")],
        "cards": [{"card": str, "name": str,
                   **_make_number_fields("slot plays damage healing shields")}],
        "targets": [_make_number_fields("slot target damage healing")],
    },
}


def _parse_value(value, schema):
    if value in (None, ""):
        return None
    if isinstance(schema, list):
        return [_parse_value(element, schema[0]) for element in value]
    if isinstance(schema, dict):
        fields = {name: _parse_value(value.get(name), schema[name]) for name in schema}
        return {name: field for name, field in fields.items() if field not in (None, "", [], {})}
    return schema(value)


def normalize(packet):
    return {"ending": "finished"} | _parse_value(packet, PACKET_SCHEMA)


def with_defaults(fight):
    defaults = {"difficulty": "normal"} if "opponent" in fight else {}
    fighters = [{"slot": slot, "team": 1, "boss_damage": fighter.get("damage")} | fighter
                for slot, fighter in enumerate(fight.get("fighters", []))]
    return defaults | fight | {"fighters": fighters}


def compute_fingerprint(items):
    fnv, djb = 0x811C9DC5, 5381
    for (unit,) in struct.iter_unpack("<H", "\n".join(sorted(items)).encode("utf-16-le")):
        fnv = (fnv ^ unit) * 0x01000193 % 2**32
        djb = (djb * 33 + unit) % 2**32
    return f"{fnv:08x}{djb:08x}"
