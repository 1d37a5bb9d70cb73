"""import, intake, the feed and work, against PostgreSQL's binary COPY of the same rows."""

import functools
import time
import types
import zlib

import zmq
from support.postgres import WRITER
from support.waiting import wait_until

import machine
from contenders import RELEASE
from database import Installation
from wrk import Load, alternate

# The least share of COPY's rate.
TARGETS = {"`import`": 0.5, "`intake`, 64 senders": 0.2, "`work`": 0.2}
TABLES = """SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace
            AND relkind IN ('r', 'p') AND NOT relispartition"""
FEED_WINDOW = 2000


class Writers:
    """Each way to write gets an archive, and returns a function, which may time itself."""

    def __init__(self, bench, stack):
        self.cluster = bench.cluster
        self.imported = stack.enter_context(Installation(bench.cluster))
        empty = [table for table, in self.imported.sql(TABLES) if not self.imported.count(table)]
        self.packets, _ = self.imported.generate(bench.write_fights, bench.seed)
        self.lines = self.packets.read_text().splitlines()
        self.imported.time("import", self.packets)
        self.imported_by_release = stack.enter_context(Installation(bench.cluster, is_release=True))
        self.imported_by_release.time("import", self.packets)
        self.fights = self.imported.count("fights")
        self.files = {table: self.cluster.directory / f"{table}.copy"
                      for table in empty if self.imported.count(table)}
        for table, path in self.files.items():
            self.imported.sql(f"COPY (SELECT * FROM {table}) TO '{path}' (FORMAT binary)")

    def add_months(self, archive):
        """`work` would have made them beforehand."""
        for month, in self.imported.sql(
                "SELECT DISTINCT common.get_month_start(started_at) FROM fights"):
            schema = "upkeep" if archive.is_release else "maintenance"
            archive.sql(f"SELECT {schema}.add_month(%s)", [month], WRITER)

    def copy(self, archive):
        self.add_months(archive)
        return lambda: archive.sql(";".join(f"COPY {table} FROM '{path}' (FORMAT binary)"
                                            for table, path in self.files.items()))

    def import_(self, archive, pooled=False):
        archive.pooled = pooled
        return lambda: archive.time("import", self.packets)

    def work(self, archive):
        return lambda: archive.time("work", "--once")

    def start_intake(self, archive, **settings):
        self.add_months(archive)
        with machine.on_cores(machine.SERVER_CORE):
            return archive.intake(THREADS=1, **settings)

    def intake(self, archive):
        intake = self.start_intake(archive)
        return lambda: Load(intake.address, self.lines, {"200 -"},
                            post_path="/v1/fights").result().seconds

    def feed(self, archive):
        frames = [zlib.compress(f'{{"$schemaRef":"chronicles/fight/1","message":{line}}}'.encode(),
                                1) for line in self.lines]
        relay = zmq.Context.instance().socket(zmq.XPUB)
        relay.sndhwm, relay.rcvtimeo = 0, 10_000
        intake = self.start_intake(
            archive, FEED_URL=f"tcp://127.0.0.1:{relay.bind_to_random_port('tcp://127.0.0.1')}")
        relay.recv()  # the subscription

        def wait_for(count):
            wait_until(lambda: intake.metric("chronicles_intake_packets_total") >= count)

        def publish():
            with relay:
                for number, frame in enumerate(frames):
                    if number % FEED_WINDOW == 0:  # or intake's queue would overflow, and drop
                        wait_for(number - FEED_WINDOW)
                    relay.send(frame)
                wait_for(len(frames))
        return publish

    def one_round(self, way, _):
        prepare, is_release = way
        is_work = prepare == self.work
        imported = self.imported_by_release if is_release else self.imported
        with Installation(self.cluster, copy_of=imported if is_work else None,
                          is_release=is_release) as archive:
            write = prepare(archive)
            archive.sql("CHECKPOINT")
            started = time.monotonic()
            seconds = write() or time.monotonic() - started
            # wrk does not wait for the last requests in flight.
            fights = archive.count("fights") - is_work * archive.count("rating_queue")
            assert 0 <= self.fights - fights <= 64, f"{fights} of {self.fights} fights are there"
        return types.SimpleNamespace(rate=fights / seconds)


def run(bench, stack):
    writers = Writers(bench, stack)
    ways = {"COPY": writers.copy,
            "`import`": writers.import_,
            "`import` through PgBouncer": functools.partial(writers.import_, pooled=True),
            "`intake`, 64 senders": writers.intake,
            "`intake`, from a feed": writers.feed,
            "`work`": writers.work}
    ways = {name: (way, False) for name, way in ways.items()
            if name == "COPY" or bench.scenario in name}
    ways |= {f"{name}, {RELEASE}": (ways[name][0], True) for name in TARGETS if name in ways}
    results = alternate(bench.rounds, ways, writers.one_round)
    shares = {name: result.rate / results["COPY"].rate for name, result in results.items()}
    bench.report.table(f"Writing {writers.fights:,} fights", ["", "fights/s", "share of COPY"],
                       [[name, result.rate, shares[name]] for name, result in results.items()])
    for name, target in TARGETS.items():
        if name in shares:
            bench.report.at_least(f"{name}: rate over COPY's", shares[name], target)
            bench.report.at_least(f"{name}: rate over the release's",
                                  shares[name] / shares[f"{name}, {RELEASE}"], 1)
