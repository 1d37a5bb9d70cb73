"""The merge rules, applied to normalized packets."""

from .packets import AMOUNTS

FIGHTER_LIMIT = 200


def get_fighters(report):
    return report.get("fighters", [])


def get_heroes(report):
    return {one["hero_id"]: one for one in get_fighters(report) if "hero_id" in one}


def get_slots(report):
    return [one.get("hero_id") for one in get_fighters(report)]


def get_amounts(fighter):
    return {name: fighter[name] for name in AMOUNTS if name in fighter}


def has_positive_amount(fighter):
    return any(get_amounts(fighter).values())


def has_numbers(report):
    return any(map(has_positive_amount, get_fighters(report)))


def omit_fields(fields, names):
    return {name: value for name, value in fields.items() if name not in names}


def is_different_fight(first, second):
    both = (first, second)
    opponents = {one["opponent"]["id"] for one in both if "opponent" in one}
    heroes = [get_heroes(one).keys() for one in both]
    is_rematch = (all(one["ending"] == "finished" and "winner" in one for one in both)
                  and max(one["started_at"] for one in both) > min(one["ended_at"] for one in both)
                  and has_numbers(first) == has_numbers(second))
    return (first["mode"] != second["mode"] or len(opponents) > 1 or is_rematch
            or (all(heroes) and heroes[0].isdisjoint(heroes[1])))


def get_priority(report):
    fighters = get_fighters(report)
    return (report["ending"] == "finished", has_numbers(report), bool(fighters),
            "details" in report, len(fighters))


def keep_identity(stored, report):
    return report | {"id": stored["id"], "started_at": stored["started_at"],
                     "ended_at": max(report["ended_at"], stored["started_at"])}


def fill_fields(primary, secondary, entity):
    """`entity` names the field that holds an id and a name."""
    merged = secondary | primary
    if entity in secondary and secondary[entity]["id"] == merged[entity]["id"]:
        merged[entity] = secondary[entity] | merged[entity]
    return merged


def merge_hero(primary, secondary):
    """Returns the hero, and the names of the conflicting amounts."""
    amounts, other = get_amounts(primary), get_amounts(secondary)
    conflicts = []
    if any(amounts.values()) and any(other.values()):
        effective = {"boss_damage": amounts.get("damage", 0)} | amounts
        conflicts = [name for name, value in other.items() if value != effective.get(name, 0)]
    elif any(other.values()) or not amounts:
        amounts = other
    hero = fill_fields(omit_fields(primary, AMOUNTS), omit_fields(secondary, AMOUNTS), "guild")
    return hero | amounts, conflicts


def merge_reports(stored, arrived):
    """For equal revisions. Returns the fight, the conflicts, and whether `arrived` is primary."""
    is_arrived_primary = get_priority(arrived) > get_priority(stored)
    primary, secondary = (arrived, stored) if is_arrived_primary else (stored, arrived)
    may_append = True
    if primary["ending"] != secondary["ending"]:
        secondary = omit_fields(secondary, ("winner", "turns", "details")) | {
            "fighters": [omit_fields(one, AMOUNTS) for one in get_fighters(secondary)]}
        may_append = not get_heroes(primary)
    conflicts = [name for name in ("winner", "turns")
                 if name in primary and primary[name] != secondary.get(name, primary[name])]

    fighters = list(get_fighters(primary))
    for slot, fighter in enumerate(fighters):
        if other := get_heroes(secondary).get(fighter.get("hero_id")):
            fighters[slot], names = merge_hero(fighter, other)
            arrived_slot = get_slots(arrived).index(fighter["hero_id"])
            conflicts += [f"fighters[{arrived_slot}].{name}" for name in names]
    added = get_fighters(secondary) if not fighters else [
        hero for id, hero in get_heroes(secondary).items() if id not in get_heroes(primary)]
    if added and may_append:
        if "details" in primary or len(fighters + added) > FIGHTER_LIMIT:
            conflicts.append("fighters")
        else:
            fighters += added

    merged = fill_fields(primary, omit_fields(secondary, ("fighters", "details")), "opponent")
    if fighters:
        merged["fighters"] = fighters
    if "details" in secondary and get_slots(merged) == get_slots(secondary):
        merged.setdefault("details", secondary["details"])
    return keep_identity(stored, merged), conflicts, is_arrived_primary
