"""The perf maps and jitdump files that a recording holds, and when their processes ended."""

import re
import struct
from collections import deque
from collections.abc import Iterable

from reperf.objects.identity import ObjectKind, ObjectRef, ProcessLife
from reperf.tuples import NamedTuple

STILL_RUNNING = 2**64 - 1  # in place of the time of an end
NOT_KNOWN = 2**64 - 1  # in place of the latest time of a load
FREED = "[freed]"  # the name in a line that the recorder adds where code has ended
BUFFER_SIZE = 4096  # of stdio; a JIT may have chosen a multiple
MEMFD = "/memfd:"  # starts the path of a file that lives in memory alone
_JITDUMP = re.compile(r"(.*/)?jit-\d+\.dump( \(deleted\))?", re.DOTALL)
_TIMES_SUFFIX = ".times"
_TIMES = struct.Struct("<3Q")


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


class LoadTimes(NamedTuple):
    """When the code of some lines of a perf map was loaded. They follow those of the last entry."""

    size: int  # of the map, up to their end, if each line ends with one line feed
    earliest: int
    latest: int


class NewLines(NamedTuple):
    """What a perf map has gained. A stream has it before any sample in that code is released."""

    pid: int
    since: int  # the time of the process's fork or exec; 0 if it was there before
    text: bytes
    times: list[LoadTimes]


class SkippedLines(NamedTuple):
    """Some lines of a perf map could not be passed on. They may have replaced any earlier one."""

    pid: int
    since: int
    earliest: int  # of their loads


class WithheldMap(NamedTuple):
    """No part of this perf map can be trusted before the recorder's copy ends the stream."""

    pid: int


MapNote = NewLines | SkippedLines | WithheldMap


def pack_times(times: Iterable[LoadTimes]) -> bytes:
    return b"".join(_TIMES.pack(*each) for each in times)


def unpack_times(data: bytes) -> list[LoadTimes]:
    whole = len(data) - len(data) % _TIMES.size
    return [LoadTimes(*fields) for fields in _TIMES.iter_unpack(data[:whole])]


def times_file(perf_map: CapturedFile, times: Iterable[LoadTimes]) -> CapturedFile:
    """It goes into the recording beside the map."""
    data = pack_times(times)
    return CapturedFile(perf_map.pid, perf_map.path + _TIMES_SUFFIX, perf_map.until, [data])


class JitFiles:
    def __init__(self) -> None:
        self._captured: dict[tuple[int, str], list[CapturedFile]] = {}
        self._dumps: dict[int, set[int]] = {}  # each `until` of a process id's jitdump files
        self.ended_at: dict[ProcessLife, float] = {}  # at the latest, by the wall clock
        self.is_streamed = False  # whether lines come as `new_lines`
        self.new_lines: deque[NewLines | SkippedLines] = deque()  # until the machine takes them
        self._withheld: set[int] = set()

    def add(self, file: CapturedFile) -> None:
        self._captured.setdefault((file.pid, file.path), []).append(file)
        if is_jitdump(file.path):
            self._dumps.setdefault(file.pid, set()).add(file.until)

    def withhold(self, pid: int) -> None:
        self._withheld.add(pid)

    def is_withheld(self, ref: ObjectRef) -> bool:
        """Whether it is a perf map for which only the copy at the end of the stream will do."""
        pid = ref.life.pid if ref.life else None
        return ref.kind is ObjectKind.ANONYMOUS and pid in self._withheld

    def has_unfinished_dump(self, ref: ObjectRef) -> bool:
        """Whether its process still ran when its jitdump was copied."""
        return ref.life is not None and STILL_RUNNING in self._dumps.get(ref.life.pid, ())

    def load_times(self, perf_map: ObjectRef) -> list[LoadTimes]:
        file = self._times_file(perf_map)
        return unpack_times(b"".join(file.pieces)) if file else []

    def is_timed_by_map(self, perf_map: ObjectRef) -> bool:
        """Whether it has times, and its process wrote no jitdump, whose times are better."""
        file = self._times_file(perf_map)
        return file is not None and file.until not in self._dumps.get(file.pid, ())

    def _times_file(self, perf_map: ObjectRef) -> CapturedFile | None:
        own = self.captured(perf_map)
        lives = self._captured.get((own.pid, own.path + _TIMES_SUFFIX), ()) if own else ()
        return next((file for file in lives if own and file.until == own.until), None)

    def captured(self, ref: ObjectRef) -> CapturedFile | None:
        if ref.life is None:
            return None
        lives = self._captured.get((ref.life.pid, ref.path), ())
        later = (file for file in lives if file.until > ref.life.since)
        return min(later, key=lambda file: file.until, default=None)
