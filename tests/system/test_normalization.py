"""Values that are normalized with a warning, ignored fields, and codes in NFC."""

import json
import re
import unicodedata

import pytest

from support.client import quote_segment
from support.imports import parse_import_counts, parse_rejections
from support.intake import wait_for_status
from support.packets import at, duel, fighter, kill
from support.postgres import OWNER
from support.releases import Release


def decompose(text):
    return unicodedata.normalize("NFD", text)


def encode_ndjson(packets):
    """Escapes lone surrogates, which UTF-8 cannot encode."""
    return "".join(json.dumps(packet) + "\n" for packet in packets).encode()


def test_values_are_normalized_with_a_warning_that_names_the_field(archive):
    packet = kill(ended_at=at(seconds=-60), place="\udc00\ud83d😀",
                  fighters=[fighter(name="Ash\ud83d", damage=-40, healing="-3.5", kills=-10**30)],
                  details={"turns": [{"turn": 1, "healing": -0.2}], "loot": {"a\0": "b\ud83d"}})
    intake = archive.intake(DETAILS_EXTRA="loot")
    first, second = intake.post(encode_ndjson([packet, kill()])).expect(200).json["results"]
    assert sorted(warning.split()[0] for warning in first["warnings"]) == [
        "details.loot", "details.turns[0].healing", "ended_at", "fighters[0].damage",
        "fighters[0].healing", "fighters[0].kills", "fighters[0].name", "place"]
    assert second["warnings"] == []
    wait_for_status(intake, recorded=2, warnings=1, dead_letters=0)
    assert intake.metric("chronicles_intake_warnings_total") == 1

    fight = archive.serve().json("/v1/fights/1")
    assert (fight["ended_at"], fight["place"]) == (at(), "\ufffd\ufffd😀")
    assert [fight["fighters"][0][name] for name in ("name", "damage", "healing", "kills")] == [
        "Ash\ufffd", 0, 0, 0]
    assert fight["details"] == {"turns": [{"turn": 1, "healing": 0}],
                                "loot": {"a\ufffd": "b\ufffd"}}


def test_import_reports_warnings_apart_from_rejections(archive):
    result = archive.import_packets([
        kill(ended_at=at(seconds=-1)), kill(ended_at=at(seconds=-61)),
        duel(winner=0, fighters=[fighter("a", team=0), fighter("b")]),
        kill(fighters=[fighter(deck=["a\nb"])])], status=1)
    assert parse_import_counts(result) == {"recorded": 1, "rejected": 3}
    assert {line: error.split()[0] for line, error in parse_rejections(result).items()} == {
        2: "ended_at", 3: "fighters[0].team", 4: "fighters[0].deck[0]"}
    assert "warning: (standard input):1: ended_at" in result.stderr
    assert "Gave warnings for 1 of them." in result.stdout


def test_content_of_an_ignored_field_causes_no_rejection(archive):
    members = [r'"a": "\ud83d"', r'"a": "\udc00\ud83d\u0041\\ud800"', r'"\ud83d": 1',
               r'"a": "\u0000"', r'"a": {"\u0000" : 1}', r'"world\u0000": 1', '"a": 1e999',
               '"a": [-1E+999, 1e-999]', '"a": ' + "9" * 400, '"a": ' + "9" * 400 + ".5",
               '"a": ' + "[" * 5000 + "]" * 5000, '"a": ' + '{"a":' * 5000 + "1" + "}" * 5000]
    plain = json.dumps(kill(key=None))
    body = "\n".join([plain, *(f"{plain[:-1]}, {member}}}" for member in members)])
    results = archive.intake().post(body.encode()).expect(200).json["results"]
    assert [(result["status"], result["warnings"], len(result["ignored"]))
            for result in results[1:]] == [("duplicate", [], 1)] * len(members)

    deep = f'{plain[:-1]}, "details": {{{members[-1]}}}}}'
    result = archive.run("import", "-", input=deep, status=1, DETAILS_EXTRA="a")
    assert parse_rejections(result) == {1: "details.a is nested too deeply"}


def test_codes_are_nfc_in_packets_and_urls(archive):
    archive.load([duel(fighters=[fighter("a", class_="чародей"),
                                 fighter("b", class_=decompose("ЧАРОДЕЙ"), team=2)]),
                  kill(opponent={"id": decompose("İfrit-é")}), kill(opponent={"id": "İfrit-é"})])
    api = archive.serve()
    assert [row["class"] for row in api.json("/v1/worlds/ru/pvp")["items"]] == ["чародей"]
    [board] = api.json("/v1/worlds/ru/leaderboards")["items"]
    assert board["opponent"]["id"] == "ifrit-é"
    opponent = quote_segment(decompose("ifrit-é"))
    assert api.json(f"/v1/worlds/ru/leaderboards/{opponent}")["total"] == 1


def restore_with_equivalent_codes(make_archive, store, encoding):
    """Restores the 0.1.0 archive with classes and difficulties renamed to NFC and NFD pairs."""
    def make_encoded_archive(**options):
        archive = make_archive(**options)
        archive.postgres.sql(f"DROP DATABASE {archive.database}")
        archive.postgres.sql(f"CREATE DATABASE {archive.database} OWNER {OWNER} "
                             f"ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
        return archive

    release = Release("0.1.0")
    for pattern, code in {"(?<!da)mage": "fée", "жрец": decompose("fée"), r"\bnormal\b": "élite",
                          "heroic": decompose("élite"), "dragon": decompose("démon")}.items():
        release.dump = re.sub(pattern.encode(), code.encode(), release.dump)
    return release.restore(make_encoded_archive, store), release.snapshot["replies_after_work"]


def fetch_ratings(archive):
    api = archive.serve()
    board = f"/leaderboards/{quote_segment('démon')}"
    query = f"?difficulty={quote_segment('élite')}&"
    paths = ["", "/heroes", f"{board}/first-kills{query[:-1]}"]
    for season in (1, 2):
        paths += [f"{path}season={season}" for path in (
            "/pvp?", "/leaderboards?", board + query,
            f"{board}{query}class={quote_segment('fée')}&",
            f"{board}/speed{query}", f"{board}/distribution{query}")]
    replies = {path: api.json("/v1/worlds/ru" + path) for path in paths}
    return json.loads(json.dumps(replies), object_hook=lambda members: {
        name: value for name, value in members.items() if name != "updated_at"})


@pytest.mark.parametrize("encoding", ["UTF8", "SQL_ASCII"])
def test_migrate_merges_stored_codes_with_their_nfc_equivalents(make_archive, r2, encoding):
    archive, old_replies = restore_with_equivalent_codes(make_archive, r2, encoding)
    archive.run("migrate")
    api = archive.serve()
    opponent, difficulty = (quote_segment(decompose(code)) for code in ("démon", "élite"))
    old_path = f"{opponent}?difficulty={difficulty}&season=1"
    assert api.json(f"/v1/worlds/ru/leaderboards/{old_path}")["total"] > 0
    assert len(api.json("/v1/worlds/edges/pvp")["items"]) == 2
    assert "\u0301" not in api.get("/v1/worlds/ru/fights?limit=100").expect(200).text
    archive.work_once()

    ratings = fetch_ratings(archive)
    assert "\u0301" not in json.dumps(ratings, ensure_ascii=False)
    for season in (1, 2):  # the first includes a dropped month
        [row] = ratings[f"/pvp?season={season}"]["items"]
        old_rows = old_replies[f"/v1/worlds/ru/pvp?by=spec&season={season}"]["body"]["items"]
        assert (row["class"], row["fights"]) == ("fée", sum(old["fights"] for old in old_rows))
        [board] = ratings[f"/leaderboards?season={season}"]["items"]
        assert (board["opponent"]["id"], board["difficulty"]) == ("démon", "élite")
    archive.run("rebuild")
    assert fetch_ratings(archive) == ratings
