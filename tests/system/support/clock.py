"""The movable clock that all of one archive's processes share.

    archive.clock.advance(61)                   # moves both clocks: cached responses expire
    archive.clock.set("2024-05-15T12:00:00Z")   # only the wall clock moves, either way
    archive.clock.jump(-3600)                   # the same, by a number of seconds
    archive.clock.now()                         # the product's wall time, as a datetime

The clock keeps running after each adjustment.
"""

import struct
from datetime import datetime, timedelta, timezone


class Clock:
    def __init__(self, path):
        self.path = path
        self._wall_offset_ms = self._monotonic_offset_ms = 0
        path.write_bytes(bytes(16))

    def now(self):
        return datetime.now(timezone.utc) + timedelta(milliseconds=self._wall_offset_ms)

    def advance(self, seconds):
        self._monotonic_offset_ms += round(seconds * 1000)
        self.jump(seconds)

    def jump(self, seconds):
        self._wall_offset_ms += round(seconds * 1000)
        # In place, because the processes have the file mapped.
        with self.path.open("r+b", buffering=0) as file:
            file.write(struct.pack("<qq", self._wall_offset_ms, self._monotonic_offset_ms))

    def set(self, instant):
        if isinstance(instant, str):
            instant = datetime.fromisoformat(instant.replace("Z", "+00:00"))
        self.jump((instant - self.now()).total_seconds())
