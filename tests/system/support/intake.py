"""Reads intake's status, and injects faults into its database."""

import contextlib
import json

from .daemon import INTAKE_TOKEN
from .waiting import wait_until

AUTHORIZED = {"Authorization": f"Bearer {INTAKE_TOKEN}"}


def get_status(intake):
    return intake.get("/v1/status", headers=AUTHORIZED).expect(200).json


def wait_for_status(intake, **expected):
    with contextlib.suppress(AssertionError):
        wait_until(lambda: expected.items() <= get_status(intake).items())
    status = get_status(intake)
    assert {name: status[name] for name in expected} == expected
    return status


def wait_for_counter_value(archive, kind, name, count):
    query = "SELECT count FROM persistent_counters WHERE kind = %s AND name = %s"
    wait_until(lambda: archive.sql(query, [kind, name]) == [(count,)], f"{count} of {name}")


def list_dead_letters(archive):
    output = archive.run("dead-letters", "list", "--json").stdout
    return [json.loads(line) for line in output.split("\n") if line]


@contextlib.contextmanager
def hold_write_lock(archive):
    """No batch commits until the block ends."""
    with archive.connect() as connection:
        connection.cursor().execute("SELECT common.lock_fights()")
        yield


def install_failing_trigger(archive, place):
    """Fails each insert of a fight with this `place`; the sequence failed_inserts counts them."""
    archive.sql("""
        CREATE SEQUENCE failed_inserts;
        CREATE FUNCTION fail_insert() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
            BEGIN PERFORM nextval('failed_inserts'); RAISE 'poisoned'; END $$;
        CREATE TRIGGER poison BEFORE INSERT ON fights FOR EACH ROW WHEN (NEW.place = %s)
            EXECUTE FUNCTION fail_insert()""", [place])
