"""Cores, CPU time and memory of processes."""

import contextlib
import os
import re
import time
from pathlib import Path

import psutil

ALL_CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, LOAD_CORE = ALL_CORES[:1], ALL_CORES[1:2]
# With no core to spare, PostgreSQL runs wherever there is room.
DATABASE_CORES = ALL_CORES[2:] or ALL_CORES


@contextlib.contextmanager
def on_cores(cores):
    """The processes and threads that start inside the block stay on these cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _cpu_by_process(pids):
    roots = [psutil.Process(pid) for pid in pids]
    seconds = {}
    for process in roots + [child for root in roots for child in root.children(recursive=True)]:
        with contextlib.suppress(OSError):
            # What clock_getcpuclockid gives: it counts nanoseconds, where /proc counts ticks.
            seconds[process.pid] = time.clock_gettime(~process.pid << 3 | 2)
    return seconds


def cpu_meter(pids):
    """Returns a function: the user and system seconds of these processes and their children."""
    before = _cpu_by_process(pids)
    return lambda: sum(seconds - before.get(pid, 0)
                       for pid, seconds in _cpu_by_process(pids).items())


def megabytes(pid, field):
    """A field of /proc/PID/status, such as VmRSS."""
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def description():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{len(ALL_CORES)} cores of {model[1] if model else os.uname().machine}, "
            f"{psutil.virtual_memory().total / 2 ** 30:.0f} GiB")
