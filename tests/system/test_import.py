"""The import command: files, invalid input, ids, and interrupted, repeated or concurrent runs."""

import bz2
import gzip
import io
import json
import lzma
import random
import resource
import subprocess
import zipfile

import pytest
from support.archive import BINARY
from support.imports import RECORD_TABLES, parse_import_counts, parse_rejections, get_table_digests
from support.packets import at, details, duel, fighter, guild, kill, ndjson, packet
from support.postgres import WRITER
from support.waiting import wait_until

MEBIBYTE = 2**20


def list_fight_ids(archive):
    return [id for id, in archive.sql("SELECT id FROM fights ORDER BY id")]


def test_file_layouts_and_encodings_give_the_same_fights(archive):
    # With no keys, a duplicate means that all the content was parsed identically.
    packets = [kill(key=None, details=details(), place='"}{\\ 😀'), duel(key=None)]
    clean = ndjson(packets)
    pretty = json.dumps(packets, indent=2, ensure_ascii=False).encode()
    variations = {
        "windows": b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n"),
        "blank lines": b"\n \n" + clean.replace(b"\n", b"\n\t\n\n"),
        "no last line feed": clean.rstrip(),
        "array": json.dumps(packets, sort_keys=True).encode(),
        "pretty array": b"\xef\xbb\xbf" + pretty.replace(b"\n", b"\r\n"),
        "pretty packets": "\n".join(json.dumps(item, indent="\t") for item in packets).encode(),
        "gzip": gzip.compress(pretty),
        "joined gzip": gzip.compress(clean[:99]) + gzip.compress(clean[99:]),
    }
    assert parse_import_counts(archive.import_packets(packets)) == {"recorded": 2}
    for name, content in variations.items():
        (archive.directory / name).write_bytes(content)
    result = archive.run("import", *(archive.directory / name for name in variations))
    assert parse_import_counts(result) == {"duplicate": 2 * len(variations)}


def test_invalid_packet_or_file_is_reported_without_affecting_others(archive):
    lines = ndjson([kill(), kill(turns=-1), kill(), kill(mode="chess"), kill()]).split(b"\n")
    lines[2] = lines[2][:150]
    files = {"bad.ndjson": b"\n".join(lines), "cut.gz": gzip.compress(ndjson([kill()]))[:-4],
             "wide.ndjson": ndjson([kill()]).decode().encode("utf-16")}
    for name, content in files.items():
        (archive.directory / name).write_bytes(content)
    paths = [archive.directory / name for name in ("absent", *files, ".")]
    result = archive.run("import", *paths, "-", input=ndjson([kill()]), status=1)
    assert parse_import_counts(result) == {"recorded": 4, "rejected": 3}
    for message in ["bad.ndjson:2: turns must be a number", "bad.ndjson:3: the packet is not JSON",
                    'bad.ndjson:4: mode "chess" is unknown: use arena_1x1, ', "mode add",
                    "absent: No such file", "cut.gz: the gzip data is truncated",
                    "wide.ndjson: the data is binary or UTF-16", "Is a directory"]:
        assert message in result.stderr
    archive.run("mode", "add", "chess", "unrated")
    result = archive.run("import", archive.directory / "bad.ndjson", status=1)
    assert parse_import_counts(result) == {"recorded": 1, "duplicate": 2, "rejected": 2}


def make_zip_archive(content):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as file:
        file.writestr("fights.ndjson", content)
    return output.getvalue()


def test_binary_file_gets_one_error_that_names_the_formats(archive):
    text = ndjson([kill() for _ in range(50)])
    # One raw block, so its lines are still packets.
    zstd = b"\x28\xb5\x2f\xfd\x00\x58" + (len(text) << 3 | 1).to_bytes(3, "little") + text
    contents = [zstd, lzma.compress(text), bz2.compress(text), make_zip_archive(text),
                gzip.compress(make_zip_archive(text)), b"{" + bytes(range(256)) * 9,
                *(text.decode().encode(name) for name in ("utf-16-le", "utf-16-be", "utf-32"))]
    for content in contents:
        result = archive.run("import", "-", input=content, status=1)
        [error] = result.stderr.splitlines()
        assert "only NDJSON or JSON in UTF-8, plain or gzip, is read" in error
        assert parse_import_counts(result) == {}


def test_replace_corrects_a_stored_fight(archive):
    archive.import_packets([kill(key="k", turns=10)])
    result = archive.run("import", "--replace", "-", input=ndjson([kill(key="k", turns=7)]))
    assert parse_import_counts(result) == {"merged": 1}
    assert archive.value("SELECT turns FROM fights") == 7


def limit_memory():
    if BINARY.parent.name not in ("address", "thread"):  # sanitizers reserve terabytes
        resource.setrlimit(resource.RLIMIT_DATA, (96 * MEBIBYTE, 96 * MEBIBYTE))


def test_malformed_and_oversized_input_is_rejected_under_a_memory_limit(archive):
    valid_line = ndjson([kill()])
    invalid_lines = {
        b'{"a":' + b"[" * MEBIBYTE: "holds over", b'{"a":' * 9000: "not JSON",
        b'{"a":[' + b"{}," * MEBIBYTE + b"{}]}": "holds over",
        valid_line.replace(b"Hero", b"\\u0000")[:-1]: "fighters[0].name holds a NUL",
        valid_line.replace(b"Hero", b"\0")[:-1]: "not JSON", b"\0" * 100: "not JSON",
        valid_line.replace(b"Hero", b"\xc0\xaf")[:-1]: "not UTF-8",
        valid_line.replace(b"Hero", b"\xed\xa0\x80")[:-1]: "not UTF-8"}
    bomb = gzip.compress(b'{"place":"') + gzip.compress(b"x" * MEBIBYTE) * 100
    content = gzip.compress(b"\n".join(invalid_lines) + b"\n") + bomb
    content += gzip.compress(b'"}\n' + valid_line)
    result = subprocess.run([BINARY, "import", "-"], input=content, capture_output=True,
                            env=archive.environment("import", THREADS=2), preexec_fn=limit_memory)
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert result.returncode == 1
    assert parse_import_counts(result) == {"recorded": 1, "rejected": len(invalid_lines) + 1}
    for line, cause in enumerate([*invalid_lines.values(), "larger than 4 MiB"], 1):
        assert cause in parse_rejections(result)[line]


def test_special_characters_are_stored_verbatim_and_escaped_in_output(archive):
    names = ['"quoted" \\', "<script>alert(1)</script>", "'); DROP TABLE fights; --", "\\.\t\\N",
             "one\r\nfile:9: forged\x1b[2K", '{a,"b"}', "NULL", "%s%n"]
    fighters = [fighter(name, name=name, guild=guild(name, name), deck=[name]) for name in names]
    result = archive.import_packets(
        [kill(id=1, key=None, fighters=fighters, place=names[4], **{names[4]: 1}),
         kill(mode=names[4])],
        status=1)
    assert len(result.stderr.splitlines()) == 1 and len(result.stdout.splitlines()) == 2
    assert "\x1b" not in result.stdout + result.stderr
    fight = archive.serve().json("/v1/fights/1")
    assert fight["place"] == names[4]
    assert [(item["hero_id"], item["name"], item["guild"]["name"], *item["deck"]["items"])
            for item in fight["fighters"]] == [(name,) * 4 for name in names]


def add_private_fields(value):
    if isinstance(value, list):
        return [add_private_fields(item) for item in value]
    if isinstance(value, dict):
        private = {"gold": 987654321987654321987, "mail": "SECRET@example.org",
                   "account": {"name": "SECRET"}, "address": ["SECRET"]}
        return {name: add_private_fields(item) for name, item in value.items()} | private
    return value


def test_ignored_fields_reach_no_response_table_or_object(make_archive, r2):
    archive = make_archive(store=r2)
    sections = details() | {"enemies": [{"slot": 1}], "targets": [{"slot": 0, "target": 1}]}
    fight = kill(id=1, key="SECRET", details=sections,
                 fighters=[fighter(guild=guild("7"), deck=["ward"])])
    result = archive.import_packets([add_private_fields(fight), add_private_fields(fight)])
    assert parse_import_counts(result) == {"recorded": 1, "duplicate": 1}
    levels = ["", "opponent.", "fighters[].", "fighters[].guild.", "details.",
              *(f"details.{section}[]." for section in sections)]
    ignored = {level + name: 2 for level in levels for name in add_private_fields({})}
    assert dict(archive.sql("SELECT name, count FROM persistent_counters")) == ignored
    assert all(f'"{name}" in 2 ' in result.stdout for name in ignored)

    outputs = [result.stdout, result.stderr,
               gzip.decompress(archive.value("SELECT body FROM outbox")).decode()]
    archive.work_once()
    [key] = r2.keys()
    assert json.loads(gzip.decompress(r2.get(key).body)) == sections == json.loads(outputs[2])
    for table, in archive.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        outputs += [row for row, in archive.sql(f"SELECT t::text FROM {table} t")]
    api = archive.serve()
    paths = ["fights", "heroes/1", "heroes/1/fights", "guilds/7", "leaderboards/dragon"]
    outputs += [api.get(path).expect(200).text
                for path in ["/v1/fights/1", *(f"/v1/worlds/ru/{path}" for path in paths)]]
    outputs.append(archive.run("export").stdout)
    for secret in ("SECRET", b"SECRET".hex(), "987654321987"):
        assert not [text for text in outputs if secret in text]


def test_details_extra_keeps_the_sections_that_it_names(archive):
    loot = [{"item": "ring", "weight": 0.1 + 0.2, "note": None}]
    result = archive.import_packets([kill(id=1, details={"loot": loot, "chat": ["hi"]})],
                                    DETAILS_EXTRA="map,loot")
    assert '"details.chat"' in result.stdout and "loot" not in result.stdout
    assert archive.serve().json("/v1/fights/1/details") == {"loot": loot}


def test_id_of_another_fight_is_rejected(archive):
    first = kill(id=7)
    keyless_packets = [kill(id=id, key=None) for id in (8, 9, None)]
    packets = [first, kill(id="7"), first | {"id": 50}, *keyless_packets, first | {"id": 8}]
    for expected in [{"recorded": 3, "duplicate": 2}, {"duplicate": 5}]:
        result = archive.import_packets(packets, status=1)
        assert parse_import_counts(result) == expected | {"rejected": 2}
        assert parse_rejections(result) == {2: "id 7 is held by another fight",
                                            7: "id 8 is held by another fight"}
    assert list_fight_ids(archive) == [7, 8, 9]


def test_allocated_ids_do_not_collide_with_imported_ids(archive):
    archive.import_packets([kill(), kill(id=1), kill(id=2**63 - 1)])
    archive.import_packets([kill()])
    assert list_fight_ids(archive) == [1, 2, 3, 2**63 - 1]
    (archive.directory / "early").write_bytes(ndjson([kill()]))
    (archive.directory / "late").write_bytes(ndjson([kill(id="4"), kill(id=5)]))
    archive.run("import", archive.directory / "early", archive.directory / "late")
    archive.import_packets([kill(id=2**62), kill(id=2**62 + 1), kill(id=2**62 + 3)])
    archive.import_packets([kill(), kill()])
    assert list_fight_ids(archive)[3:] == [
        4, 5, 6, *(2**62 + n for n in (0, 1, 3, 4, 5)), 2**63 - 1]


def test_month_partition_is_created_unless_the_table_is_locked(archive):
    archive.import_packets([kill(started_at=at())])
    with archive.connect() as connection:
        connection.autocommit = False
        connection.cursor().execute("SELECT FROM fights")
        archive.import_packets([kill(started_at=at(days=31))])
    assert archive.sql("SELECT tableoid::regclass::text FROM fights ORDER BY id") == [
        ("fights_2024_05",), ("fights_default",)]


def test_database_error_rejects_only_the_failing_packet(archive):
    archive.sql("ALTER TABLE fighters ADD CONSTRAINT no_seven CHECK (hero_id <> '7')")
    packets = [duel("1", "2"), duel("1", "7"), duel("3", "4")]
    result = archive.import_packets(packets, status=1)
    assert parse_import_counts(result) == {"recorded": 2, "rejected": 1}
    assert "no_seven" in parse_rejections(result)[2]
    assert archive.value("SELECT count(*) FROM fight_starts") == 2

    archive.sql(f"REVOKE INSERT ON rating_queue FROM {WRITER}")
    result = archive.import_packets([duel()], status=1)
    assert parse_import_counts(result) == {} and "permission denied" in result.stderr


@pytest.fixture(scope="module")
def sample(make_module_archive):
    """A file with late merges, and an archive that has imported it without interruption."""
    archive = make_module_archive()
    path = archive.directory / "sample.ndjson"
    path.write_text(archive.run("generate", "--fights", 1600, "--days", 9,
                                "--until", "2024-05-15").stdout)
    assert parse_import_counts(archive.run("import", path))["merged"] > 0
    return path, archive


def test_a_second_run_changes_nothing(sample):
    path, archive = sample
    tables = (*RECORD_TABLES, "outbox", "object_deletions", "rating_queue")
    before = get_table_digests(archive, tables)
    assert parse_import_counts(archive.run("import", path)).keys() == {"duplicate"}
    assert get_table_digests(archive, tables) == before


def summarize_fights(archive):
    """Omits the ids, which depend on the insertion order."""
    return archive.sql("""
        SELECT started_at, ending, winner, details_hash, count(slot), sum(damage), max(deck),
               (SELECT count(*) FROM outbox WHERE fight_id = id)
        FROM fights LEFT JOIN fighters USING (started_at)
        GROUP BY id, 1, 2, 3, 4 ORDER BY 1""")


@pytest.mark.parametrize("kill_target", ["import", "connection"])
def test_an_interrupted_run_can_be_repeated(make_archive, sample, kill_target):
    path, reference_archive = sample
    archive = make_archive(pooled=False)
    lines = path.read_bytes().splitlines(keepends=True)
    run = archive.spawn("import", "-", popen={"stdin": subprocess.PIPE})
    run.process.stdin.write(b"".join(lines[:100]))
    run.process.stdin.flush()
    wait_until(lambda: len(list_fight_ids(archive)) == 100, "the packets sent before the pause")
    with archive.connect() as connection:
        # Blocks the next batch after it has inserted all its other rows.
        connection.autocommit = False
        connection.cursor().execute("LOCK TABLE rating_queue")
        run.process.stdin.write(b"".join(lines[100:110]))
        run.process.stdin.flush()
        [(pid,)] = wait_until(lambda: archive.sql(
            "SELECT pid FROM pg_stat_activity WHERE wait_event = 'relation' "
            "AND datname = current_database()"))
        if kill_target == "import":
            run.kill()
        else:
            archive.sql("SELECT pg_terminate_backend(%s)", [pid])
            assert run.wait() == 1 and "safe to run it again" in run.output
    run.process.stdin.close()
    assert parse_import_counts(archive.run("import", path))["recorded"] == 1500
    assert summarize_fights(archive) == summarize_fights(reference_archive)


def test_concurrent_imports_record_each_fight_once(archive, sample):
    path, reference_archive = sample
    lines = path.read_bytes().splitlines(keepends=True)
    for seed in range(3):
        random.Random(seed).shuffle(lines)
        (archive.directory / str(seed)).write_bytes(b"".join(lines))
    runs = [archive.spawn("import", archive.directory / str(seed)) for seed in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert summarize_fights(archive) == summarize_fights(reference_archive)


def test_a_time_may_be_a_day_ahead(archive):
    now = archive.clock.now().timestamp()
    result = archive.import_packets(
        [packet(started_at=now, ended_at=now + hours * 3600) for hours in (23.9, 24.1)], status=1)
    assert parse_rejections(result) == {2: "ended_at is over a day ahead"}
