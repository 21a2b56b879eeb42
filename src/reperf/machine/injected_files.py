"""Whether a `jitted-PID-NUMBER.so` of `perf inject --jit` is from a later process with that id.

It is written after it ran, and a copy or a stream of the recording does not say how long after.
But the later process has written the jitdump beside it anew.
"""

import math
import os
import re
import struct
import time

from reperf.files import read_head
from reperf.machine.wall_clock import WallClock
from reperf.objects.host import boot_time

_NAME = re.compile(r"(.*/)jitted-(\d+)-\d+\.so", re.DOTALL)
_HEAD_SIZE = 1 << 16
_HEADER = struct.Struct("=I4xI20xQ")  # the magic number, its size and the flags
_PREFIX = struct.Struct("=IIQ")
_MAGIC, _ARCH_TIMESTAMP, _LOAD = 0x4A695444, 1, 0
_DISORDER = 10_000_000  # nanoseconds, between the loads of a JIT's threads


class InjectedFiles:
    def __init__(self, clock: WallClock) -> None:
        self._clock = clock
        self._booted_at = boot_time()
        self._dumps: dict[str, tuple[int, float]] = {}

    def written_by(self, path: str, loaded_at: int) -> float:
        """The wall-clock time by which the file of this load was written, or infinity."""
        if not (loaded_at and (name := _NAME.fullmatch(path))):
            return math.inf
        dump = f"{name[1]}jit-{name[2]}.dump"
        if dump not in self._dumps:
            self._dumps[dump] = _start_of(dump)
        first_load, started_at = self._dumps[dump]
        is_later_boot = self._clock.latest(loaded_at) < self._booted_at < started_at
        return started_at if is_later_boot or first_load > loaded_at + _DISORDER else math.inf


def _start_of(dump: str) -> tuple[int, float]:
    """The time of its first load, and the same at the latest by the wall clock."""
    head = read_head(dump, _HEAD_SIZE)
    try:
        written_at = os.path.getmtime(dump)
        magic, position, flags = _HEADER.unpack_from(head)
        while magic == _MAGIC and not flags & _ARCH_TIMESTAMP:
            kind, size, moment = _PREFIX.unpack_from(head, position)
            if kind == _LOAD:
                return moment, min(written_at, time.time() - time.monotonic() + moment / 1e9)
            position += max(size, _PREFIX.size)
    except (OSError, struct.error):
        pass
    return 0, math.inf
