"""The perf maps and jitdump files that a recording holds, and when their processes ended."""

import re

from reperf.objects.identity import ObjectRef, ProcessLife
from reperf.tuples import NamedTuple

STILL_RUNNING = 2**64 - 1
MEMFD = "/memfd:"  # starts the path of a file that lives in memory alone
_JITDUMP = re.compile(r"(.*/)?jit-\d+\.dump( \(deleted\))?", re.DOTALL)


def is_jitdump(path: str) -> bool:
    return ".dump" in path and _JITDUMP.fullmatch(path) is not None


class TickScale(NamedTuple):
    """Two readings of the CPU's tick counter, each with the recording's time at that moment."""

    first_ticks: int = 0
    first_time: int = 0
    last_ticks: int = 0
    last_time: int = 0

    @property
    def is_known(self) -> bool:
        return self.last_ticks > self.first_ticks

    def time_of(self, ticks: int) -> int:
        elapsed = (ticks - self.first_ticks) * (self.last_time - self.first_time)
        return max(self.first_time + elapsed // (self.last_ticks - self.first_ticks), 0)


class CapturedFile(NamedTuple):
    """A JIT's file as it was when its process ended or called exec, or the recording stopped."""

    pid: int
    path: str  # as its object has it
    until: int  # the time of that end
    pieces: list[bytes | memoryview]  # none if the process wrote no such file
    inherited_size: int = 0  # of the parent's perf map, at the fork
    ticks: TickScale = TickScale()


class JitFiles:
    def __init__(self) -> None:
        self._captured: dict[tuple[int, str], list[CapturedFile]] = {}
        self.ended_at: dict[ProcessLife, float] = {}  # at the latest, by the wall clock

    def add(self, file: CapturedFile) -> None:
        self._captured.setdefault((file.pid, file.path), []).append(file)

    def captured(self, ref: ObjectRef) -> CapturedFile | None:
        if ref.life is None:
            return None
        lives = self._captured.get((ref.life.pid, ref.path), ())
        later = (file for file in lives if file.until > ref.life.since)
        return min(later, key=lambda file: file.until, default=None)
