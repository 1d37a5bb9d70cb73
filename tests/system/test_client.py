"""The Node package: as `npm pack` ships it, against the real intake."""

import json
import shutil
import signal
import subprocess

import pytest

from support import REPOSITORY, TOOLS, TSC
from support.daemon import INTAKE_TOKEN
from support.intake import wait_for_status, hold_write_lock
from support.nginx import IntakeNginx
from support.packets import kill, ndjson
from support.servers import find_free_port
from support.waiting import TIMEOUT_SECONDS, wait_until

SOURCES = REPOSITORY / "tests/system/node"


def run(*command, cwd=REPOSITORY, input=None):
    result = subprocess.run(command, cwd=cwd, input=input, capture_output=True,
                            timeout=TIMEOUT_SECONDS)
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def game(tmp_path_factory):
    """The command of a TypeScript program that has the package installed."""
    directory = tmp_path_factory.mktemp("game")
    (directory / "package.json").write_text('{"type": "module"}')
    shutil.copy(SOURCES / "game.ts", directory)
    offline = ["--offline", "--no-audit", "--no-update-notifier"]
    package = run("npm", "pack", *offline, REPOSITORY / "client", cwd=directory).stdout.strip()
    run("npm", "install", *offline, f"./{package}", cwd=directory)
    assert [path.name for path in directory.glob("node_modules/[!.]*")] == ["chronicles-client"]
    run(TSC, "--strict", "--module", "nodenext", "--lib", "es2025", "--skipLibCheck",
        "--typeRoots", TOOLS / "@types", "--types", "node", "game.ts", cwd=directory)
    return ["node", directory / "game.js"]


def test_against_a_fake_server():
    result = run("node", "--test", "--test-reporter=tap", SOURCES / "recorder.test.js")
    assert "# fail 0" in result.stdout


def test_ids_and_rejections_are_returned_over_a_unix_socket(archive, game):
    intake = archive.intake(INTAKE_LISTEN=f"unix:{archive.directory}/intake")
    packets = [kill(key="a", fighters=[]), kill(mode="chess"), kill(key="a")]
    report = json.loads(run(*game, intake.address, INTAKE_TOKEN, input=ndjson(packets)).stdout)
    assert report["ids"] == ["1", None, "1"]
    assert (report["recorded"], report["merged"], report["rejected"]) == (1, 1, 1)
    assert "chess" in report["lastError"]


def test_no_fight_is_lost_or_doubled_while_intake_is_killed(archive, game):
    address = f"127.0.0.1:{find_free_port()}"
    packets = [kill(turns=turns + 1, key=None) for turns in range(240)]
    with subprocess.Popen([*game, f"http://{address}", INTAKE_TOKEN], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        def send_packets(batch):
            process.stdin.write(ndjson(batch))
            process.stdin.flush()

        try:
            send_packets(packets[:80])
            intake = archive.intake(INTAKE_LISTEN=address)
            wait_for_status(intake, recorded=80)
            with hold_write_lock(archive):  # killed before the commit
                send_packets(packets[80:160])
                wait_until(lambda: intake.metric("chronicles_intake_queue_packets"))
                intake.kill()
            intake = archive.intake(INTAKE_LISTEN=address)
            send_packets(packets[160:])
            wait_until(lambda: intake.metric("chronicles_intake_batches_total"))
            intake.kill()  # at an arbitrary point
            archive.intake(INTAKE_LISTEN=address)
            report = json.loads(process.communicate(timeout=TIMEOUT_SECONDS)[0])
        finally:
            process.kill()
    stored = archive.sql("SELECT id::text FROM fights ORDER BY turns")
    assert report["ids"] == [id for id, in stored] and len(stored) == len(packets)
    assert report["retries"] > 0 and report["queued"] == 0


def test_normal_exit_sends_the_whole_queue(archive, game):
    packets = [kill(key=f"fight-{index}") for index in range(100)]
    result = run(*game, f"http://{archive.intake().address}", INTAKE_TOKEN, "return",
                 input=ndjson(packets))
    assert json.loads(result.stdout)["queued"] > 0 and result.stderr == ""
    assert archive.value("SELECT count(*) FROM fights") == 100


@pytest.mark.parametrize("mode", ["return", "exit"])
def test_exit_is_bounded_and_reports_unsent_packets(archive, game, mode):
    intake = archive.intake()
    intake.signal(signal.SIGSTOP)
    for address in (intake.address, f"127.0.0.1:{find_free_port()}"):
        # Without exitTimeout the client would retry until run() times out.
        stderr = run(*game, f"http://{address}", INTAKE_TOKEN, mode, "200",
                     input=ndjson([kill(), kill()])).stderr
        assert "dropped: the process exited with 2 unacknowledged" in stderr
        assert ("rejected: a packet must be an object" in stderr) == (mode == "exit")


def test_largest_packets_pass_the_shipped_nginx_file(archive, game, monkeypatch):
    packets = [kill(key=f"fight-{index}", padding="") for index in range(3)]
    # Two of the first size fill a batch; the last is the largest that intake accepts.
    for packet, line_size in zip(packets, [4 * 2**20, 4 * 2**20, 4 * 2**20 + 1]):
        packet["padding"] = "x" * (line_size - len(ndjson([packet])))
    with IntakeNginx(archive.intake().address) as nginx:
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(nginx.certificate_path))
        report = json.loads(run(*game, f"https://127.0.0.1:{nginx.start().port}", INTAKE_TOKEN,
                                input=ndjson(packets)).stdout)
    assert (report["recorded"], report["retries"]) == (3, 0)
