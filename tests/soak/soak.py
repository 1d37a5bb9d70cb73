"""Usage: soak.py SECONDS

Keeps one serve under a steady load while faults come and go. The archive does not change, so every
reply is held against what a healthy server said at the start. Exits 1 on a wrong or late reply, if
memory or descriptors grow, or if a daemon holds more backends than its pool and a few.
"""

import collections
import contextlib
import itertools
import random
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import psutil
from support.archive import Archive
from support.client import Client, Response, quote_segment
from support.daemon import Daemon
from support.dump import hold_dump
from support.postgres import READER, WRITER, Postgres
from support.r2 import R2
from support.replication import require_standby
from support.waiting import wait_until
from support.raw_socket import RawSockets, request

FIGHTS = 1500
CLIENTS = 8
PAUSE_SECONDS = 0.02  # between one client's requests
FAULT_SECONDS = 5
HEALTHY_SECONDS = 3
MAX_RESPONSE_SECONDS = 3
MEMORY_SLACK = 2 << 20
DESCRIPTOR_SLACK = 16  # the pools open connections as the load calls for them
MAX_ACTIVE_BACKENDS = {READER: 8 + 3, WRITER: 2 + 1}  # serve's pool; intake's two connections

Switch = tuple[Callable[[], object], Callable[[], object]]


def fetch_expected_responses(api: Daemon) -> dict[str, Response]:
    targets = ["/v1", "/v1/worlds", "/ui/"]
    for world in api.fetch_all_items("/v1/worlds"):
        root = f"/v1/worlds/{world['id']}"
        targets += [root + path for path in ("", "/fights", "/pvp", "/days", "/guilds")]
        targets += [f"{root}/leaderboards/{quote_segment(board['opponent']['id'])}"
                    for board in api.fetch_all_items(f"{root}/leaderboards")]
        targets += [f"{root}/heroes/{quote_segment(hero['id'])}{path}"
                    for hero in api.json(f"{root}/heroes")["items"] for path in ("", "/fights")]
        targets += [f"/v1/fights/{fight['id']}{path}"
                    for fight in api.fetch_all_items(f"{root}/fights") for path in ("", "/details")]
    expected = {target: api.get(target) for target in targets}
    assert {reply.status for reply in expected.values()} <= {200, 404}
    return expected


class Clients:
    def __init__(self, address: str, expected: dict[str, Response]) -> None:
        self.address = address
        self.expected = expected
        self.targets = list(expected)
        self.is_running = True
        self.healthy_period: object = None  # a new object for each period with no fault
        self.outcomes: list[str] = []
        self.slowest = 0.0

    def run(self, seed: int) -> None:
        rng = random.Random(seed)
        with Client(self.address) as client:
            while self.is_running:
                self.send_request(client, rng)
                if rng.random() < 0.02:
                    client.close()
                time.sleep(PAUSE_SECONDS)

    def send_request(self, client: Client, rng: random.Random) -> None:
        target = self.targets[int(len(self.targets) * rng.random() ** 4)]
        if rng.random() < 0.2:
            target = f"/v1/fights/{rng.randrange(10 ** 9, 10 ** 18)}"
        headers = {"X-Forwarded-For": f"2001:db8:{rng.getrandbits(16):x}::1",
                   "Accept-Encoding": rng.choice(["gzip", "identity"])}
        if target in self.expected and rng.random() < 0.1:
            headers["If-None-Match"] = self.expected[target].headers.get("ETag", '""')
        healthy_period, start = self.healthy_period, time.monotonic()
        reply = client.get(target, headers)
        self.slowest = max(self.slowest, time.monotonic() - start)
        outcome = self.classify_response(reply, "If-None-Match" in headers)
        if outcome != "right" and healthy_period and healthy_period is self.healthy_period:
            outcome = f"WRONG: {outcome} with no fault on: {reply!r}"
        self.outcomes.append(outcome)

    def classify_response(self, reply: Response, has_tag: bool) -> str:
        expected = self.expected.get(reply.target)
        if reply.status == 503 and reply.headers["Retry-After"]:
            return "503"
        if not expected:
            is_right = reply.status == 404
        elif reply.status == 304:
            is_right = has_tag and reply.headers["ETag"] == expected.headers["ETag"]
        elif '"details_state":"unavailable"' in reply.text and reply.json == expected.json | {
                "details_state": "unavailable", "details": None}:
            return "without details"
        else:
            is_right = (reply.status, reply.text) == (expected.status, expected.text)
        if not is_right:
            return f"WRONG: {reply!r}"
        return "stale" if reply.headers["X-Cache"] == "STALE" else "right"


def list_database_faults(archive: Archive, packet: bytes) -> dict[str, Switch]:
    stack = contextlib.ExitStack()
    intake = archive.intake(DATABASE_URL=archive.url(WRITER, pooled=False))

    def lock_tables() -> None:
        stack.enter_context(archive.connect()).cursor().execute("LOCK TABLE fights, boards")

    def migrate_beside_dump() -> None:
        stack.enter_context(hold_dump(archive))
        own_binary = archive.binary
        for archive.binary in (archive.make_next_release(), own_binary):
            archive.run("migrate")

    def lose_standby() -> None:
        def resend_until_acknowledged() -> None:
            intake.post(packet).expect(503)
            wait_until(lambda: intake.post(packet).status == 200, "an acknowledgement")

        require_standby(archive.postgres)
        sender = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(sender.submit(resend_until_acknowledged).result)
        stack.callback(require_standby, archive.postgres, "")
        time.sleep(2 * FAULT_SECONDS)  # for several of intake's timeouts

    def end_fault() -> None:
        for role, count in archive.sql("SELECT usename, count(*) FROM pg_stat_activity "
                                       "WHERE state = 'active' GROUP BY usename"):
            assert count <= MAX_ACTIVE_BACKENDS.get(role, count), f"{role} has {count} backends"
        stack.close()

    return {"tables locked": (lock_tables, end_fault),
            "migrate in pg_dump": (migrate_beside_dump, end_fault),
            "standby absent": (lose_standby, end_fault)}


def list_faults(postgres: Postgres, r2: R2, address: str) -> dict[str, Switch]:
    sockets = RawSockets(address)

    def open_stalled_connections() -> None:
        for number in range(300):
            request_bytes = request(f"/v1/fights/{number}",
                                    f"X-Forwarded-For: 192.0.2.{number % 250}")
            sockets.open(request_bytes[:20] if number % 2 else request_bytes * 10, window=1024)

    def close_stalled_connections() -> None:
        while sockets:
            sockets.pop().close()

    faults = {"stalled clients": (open_stalled_connections, close_stalled_connections),
              "PostgreSQL stopped": (postgres.stop, postgres.start),
              "PostgreSQL frozen": (postgres.freeze, postgres.resume),
              "PgBouncer killed": (postgres.pgbouncer.kill, postgres.pgbouncer.start)}
    for name in ("hanging", "down", "throttling", "forbidden", "cut", "corrupt", "foreign"):
        faults[f"store {name}"] = (lambda name=name: r2.fail(name), r2.clear_fault)
    return faults


def switch_faults(archive: Archive, api: Daemon, clients: Clients, faults: dict[str, Switch],
                  seconds: float) -> Iterator[tuple[int, int]]:
    """Yields the server's memory and descriptors after each fault has passed."""
    process = psutil.Process(api.pid)
    end = time.monotonic() + seconds
    for name in itertools.takewhile(lambda _: time.monotonic() < end, itertools.cycle(faults)):
        clients.healthy_period = None
        faults[name][0]()
        time.sleep(FAULT_SECONDS)
        faults[name][1]()
        wait_until(lambda: api.get("/readyz").status == 200, "recovery")
        time.sleep(MAX_RESPONSE_SECONDS)  # for what is still under way
        archive.clock.advance(60)  # past what was cached during the fault
        clients.healthy_period = object()
        time.sleep(HEALTHY_SECONDS)
        memory, descriptors = process.memory_info().rss, process.num_fds()
        print(f"{name:20} {memory / 2 ** 20:6.1f} MiB {descriptors:4} descriptors "
              f"{len(clients.outcomes):7} replies", flush=True)
        yield memory, descriptors


def compute_growth(samples: tuple[int, ...]) -> float:
    """From the second quarter's peak to the last's: in the first, the cache fills.

    Peaks, because a fault of the store closes the connections to it for a while.
    """
    quarter = max(len(samples) // 4, 1)
    return max(samples[-quarter:]) - max(samples[quarter:2 * quarter])


def report(clients: Clients, samples: list[tuple[int, int]]) -> bool:
    outcomes = collections.Counter(clients.outcomes)
    memory, descriptors = map(compute_growth, zip(*samples))
    for outcome, count in outcomes.most_common(20):
        print(f"{count:8} {outcome}")
    print(f"Slowest reply {clients.slowest:.2f} s; memory grew by {memory / 2 ** 20:.1f} MiB, "
          f"descriptors by {descriptors:.0f}.")
    return (outcomes["right"] > 0 and outcomes["stale"] > 0
            and not any(outcome.startswith("WRONG") for outcome in outcomes)
            and clients.slowest < MAX_RESPONSE_SECONDS
            and memory <= MEMORY_SLACK and descriptors <= DESCRIPTOR_SLACK)


def main(seconds: float) -> bool:
    with contextlib.ExitStack() as stack:
        postgres = stack.enter_context(Postgres()).create()
        r2 = stack.enter_context(contextlib.closing(R2()))
        archive = Archive(postgres, store=r2)
        stack.callback(archive.close, drop=False)
        packets = archive.run("generate", "--fights", FIGHTS, "--seed", 1).stdout
        archive.run("import", "-", input=packets)
        archive.work_once()
        expected = fetch_expected_responses(archive.serve())

        api = archive.serve(RATE_LIMIT=None, CACHE_MB=8, CACHE_TTL=2, DETAILS_TTL=2)
        clients = Clients(api.address, expected)
        faults = (list_database_faults(archive, packets.splitlines()[0].encode())
                  | list_faults(postgres, r2, api.address))
        with ThreadPoolExecutor(CLIENTS) as threads:
            runs = threads.map(clients.run, range(CLIENTS))
            try:
                samples = list(switch_faults(archive, api, clients, faults, seconds))
            finally:
                clients.is_running = False
        list(runs)  # raises if a request got no reply at all
    return report(clients, samples)


if __name__ == "__main__":
    sys.exit(not main(float(sys.argv[1])))
