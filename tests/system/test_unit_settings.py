"""The settings of the systemd units: in the units' environment, and for commands run by hand.

No service manager runs here. get_unit_environment() applies the shipped Environment= lines.
"""

import json
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import REPOSITORY
from support.archive import BINARY
from support.demo import get_clean_environment
from support.packets import details, kill, ndjson
from support.postgres import OWNER, READER
from support.servers import get_unprivileged_account

UNIT_DIRECTORY = REPOSITORY / "config/systemd"
LOOT_PACKET = kill(details=details() | {"loot": ["sword"], "map": 1})


def get_directives(unit, name):
    text = "".join((UNIT_DIRECTORY / path).read_text() for path in
                   (f"chronicles-{unit}.service", "chronicles-.service.d/common.conf"))
    return re.findall(rf"^{name}=(.*)", text, re.MULTILINE)


def get_unit_environment(unit):
    environment = dict(line.split("=", 1) for line in get_directives(unit, "Environment"))
    return environment | {"CHRONICLES_METRICS_LISTEN": "127.0.0.1:0"}


@pytest.fixture
def root():
    with tempfile.TemporaryDirectory(prefix="chronicles-test-") as name:
        for path in ("", "etc", "etc/chronicles"):
            Path(name, path).mkdir(exist_ok=True)
            Path(name, path).chmod(0o755)
        yield Path(name)


def write_settings(root, name, **settings):
    path = root / f"etc/chronicles/{name}.env"
    path.write_text("".join(f"CHRONICLES_{key}={value}\n" for key, value in settings.items()))
    return path


def run_by_hand(archive, root, *arguments, **options):
    return archive.run(*arguments, **{"CONFIG_ROOT": root, "DATABASE_URL": None} | options)


def get_extra_sections(archive):
    exported = json.loads(archive.run("export").stdout)
    return {"loot", "map"} & set(exported["details"])


@pytest.mark.parametrize("source", ["file", "credential"])
def test_database_url_file_works_in_the_units_environment(archive, tmp_path, source):
    name = "chronicles-work-database-url"
    assert name in get_directives("work", "LoadCredential")
    (tmp_path / name).write_text(archive.url())
    environment = get_unit_environment("work")
    if source == "credential":
        environment["CREDENTIALS_DIRECTORY"] = str(tmp_path)
    path = tmp_path / name if source == "file" else tmp_path / "inaccessible" / name
    archive.work_once(env=environment, DATABASE_URL=None, DATABASE_URL_FILE=path)


def test_units_default_database_applies_without_database_url(archive):
    server = {"PGHOST": "127.0.0.1", "PGPORT": str(archive.postgres.port), "PGUSER": READER}
    result = archive.run("status", env=get_unit_environment("work") | server, DATABASE_URL=None,
                         status=1)
    assert 'database "chronicles" does not exist' in result.stderr


@pytest.mark.parametrize("unit", ["serve@", "intake", "work"])
def test_units_load_a_credential_for_each_secret(archive, unit):
    daemon = unit.rstrip("@")
    secrets = re.findall(r"--([\w-]+), \w+\[_FILE\]", archive.run(daemon, "--help").stdout)
    assert get_directives(unit, "LoadCredential") == [
        f"chronicles-{daemon}-{secret}" for secret in secrets]


def test_commands_read_the_files_of_their_units(make_archive, root):
    archive = make_archive(migrated=False)
    (root / "url").write_text(archive.url())
    write_settings(root, "common", DATABASE_URL_FILE=root / "url", DETAILS_EXTRA="map")
    write_settings(root, "intake", DETAILS_EXTRA="loot", INTAKE_TOKEN_FILE=root / "absent")
    write_settings(root, "serve", DATABASE_URL=archive.url(READER).replace("archive_", "absent_"))
    write_settings(root, "migrate", DATABASE_URL=archive.url(OWNER))
    run_by_hand(archive, root, "migrate")
    run_by_hand(archive, root, "import", "-", input=ndjson([LOOT_PACKET]))
    run_by_hand(archive, root, "work", "--once")
    assert get_extra_sections(archive) == {"loot"}
    assert "absent_" in run_by_hand(archive, root, "export", status=1).stderr


def test_migrate_ignores_the_daemons_database_url(archive, root):
    write_settings(root, "common", DATABASE_URL=archive.url().replace("archive_", "absent_"))
    run_by_hand(archive, root, "migrate", DEFAULT_DATABASE_URL=archive.url(OWNER))


def test_explicit_database_url_inherits_only_details_extra(archive, root):
    write_settings(root, "common", DETAILS_EXTRA="loot", S3_BUCKET="production")
    archive.import_packets([LOOT_PACKET], CONFIG_ROOT=root)
    archive.work_once(CONFIG_ROOT=root)
    assert get_extra_sections(archive) == {"loot"}
    assert "S3_BUCKET needs a store" in run_by_hand(archive, root, "work", status=2).stderr


def test_variable_overrides_the_files(archive, root):
    write_settings(root, "intake", DETAILS_EXTRA="loot")
    archive.import_packets([LOOT_PACKET], CONFIG_ROOT=root, DETAILS_EXTRA="map")
    assert get_extra_sections(archive) == {"map"}


@pytest.mark.parametrize("text, expected", [
    ("  CHRONICLES_OUTBOX_LIMIT = a b  \r\n", "a b"),
    ("CHRONICLES_OUTBOX_LIMIT='a \\\"$b'", 'a \\"$b'),
    ('CHRONICLES_OUTBOX_LIMIT="a\\"\\x\\\nb\nc " \n', 'a"\\xb\nc '),
    ("CHRONICLES_OUTBOX_LIMIT=a='b' #c\\\nd\\\\", "a='b' #cd\\"),
    ("# X='\n;Y=\"\nno assignment\nPATH=/\nCHRONICLES_OUTBOX_LIMIT=1\nCHRONICLES_OUTBOX_LIMIT=z",
     "z"),
])
def test_files_are_parsed_in_systemd_syntax(root, text, expected):
    (root / "etc/chronicles/work.env").write_text(text)
    result = subprocess.run([BINARY, "work", "--config-root", root], capture_output=True, text=True,
                            env={"PGHOST": str(root)}, timeout=10)
    assert f'work.env: CHRONICLES_OUTBOX_LIMIT is "{expected}", but' in result.stderr


def test_unreadable_files_never_drop_details_extra(archive, root):
    write_settings(root, "intake", DETAILS_EXTRA="loot").chmod(0)
    write_settings(root, "work", LOG_LEVEL="debug").chmod(0)
    binary = shutil.copy(BINARY, root)
    Path(binary).chmod(0o755)

    def run_unprivileged(*arguments, input=b""):
        return subprocess.run(
            [binary, *arguments, "--config-root", root], input=input, capture_output=True, cwd="/",
            env=get_clean_environment() | {"CHRONICLES_DEFAULT_DATABASE_URL": archive.url()},
            **get_unprivileged_account())

    assert run_unprivileged("status").returncode == 0
    assert b"warning: cannot read" in run_unprivileged("work", "--once").stderr
    result = run_unprivileged("import", "-", input=ndjson([LOOT_PACKET]))
    assert result.returncode == 2 and b"intake.env: Permission denied" in result.stderr
    assert run_unprivileged("import", "-", "--details-extra", "").returncode == 0

    [state_name] = get_directives("intake", "StateDirectory")
    state_directory = root / "var/lib" / state_name
    subprocess.run(["mkdir", "-p", state_directory], umask=0o022, check=True)
    [command] = get_directives("intake", "ExecStartPre")
    subprocess.run(shlex.split(command.replace("$$", "$")), umask=0o077, check=True,
                   env={"STATE_DIRECTORY": state_directory, "CHRONICLES_DETAILS_EXTRA": "loot"})
    assert run_unprivileged("import", "-", input=ndjson([LOOT_PACKET])).returncode == 0
    assert get_extra_sections(archive) == {"loot"}
