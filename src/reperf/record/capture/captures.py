"""The JITs' files that a recording has taken so far, and the clock that times them."""

import logging
import os
import re
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from reperf.objects.file_marks import FileMark, mark_at
from reperf.objects.jit_files import CapturedFile
from reperf.record.capture.descriptors import Descriptor, open_file

if TYPE_CHECKING:
    from reperf.record.capture.compilation_log import CompilationLogs

log = logging.getLogger(__name__)

MAX_CAPTURED_SIZE = 192 << 20  # of all such files together; a reader holds them in memory
MAP_FOLDER = "/tmp"

_MAP_NAME = re.compile(r"perf-\d+\.map")


def _size(file: CapturedFile) -> int:
    return sum(map(len, file.pieces))


class Captures:
    """What the captures of all processes share."""

    def __init__(self) -> None:
        self.clock: int | None = None
        self.compilation_logs: CompilationLogs | None = None
        self.asked_jvms: set[int] = set()  # they wrote their maps as the recording started
        self.files: list[CapturedFile] = []
        self.started_at = time.time()
        self._room = MAX_CAPTURED_SIZE
        self._leftovers: dict[tuple[int, int], FileMark] = {}
        with suppress(OSError):
            for name in filter(_MAP_NAME.fullmatch, os.listdir(MAP_FOLDER)):
                if file := open_file(f"{MAP_FOLDER}/{name}", flags=os.O_NOFOLLOW):
                    self.note_leftover(file)

    def note_leftover(self, file: Descriptor, size: int | None = None) -> None:
        """Some JITs append to the map that an earlier process with their id has left."""
        status = os.fstat(file.number)
        mark = mark_at(file.number, status.st_size if size is None else size)
        self._leftovers[status.st_dev, status.st_ino] = mark

    def leftover_size(self, file: Descriptor) -> int:
        status = os.fstat(file.number)
        mark = self._leftovers.get((status.st_dev, status.st_ino), FileMark())
        return mark.size if mark.is_in(file.number) and mark.size < status.st_size else 0

    def read(self, file: Descriptor, start: int, path: str) -> bytes | None:
        size = os.fstat(file.number).st_size - start
        if size > self._room:
            log.warning("%s is too large to go into the recording; keep it where it is", path)
            return None
        return os.pread(file.number, size, start)

    def keep(self, files: Iterable[CapturedFile]) -> None:
        for file in files:
            if _size(file) <= self._room:
                self._room -= _size(file)
                self.files.append(file)

    def with_running(self, files: Iterable[CapturedFile]) -> list[CapturedFile]:
        """Those that are kept, and as many of these as fit. These are read anew for each file."""
        kept, room = self.files.copy(), self._room
        self.keep(files)
        both, self.files, self._room = self.files, kept, room
        return both

    def forget(self, ended_before: int, needed: Collection[int]) -> None:
        files, self.files, self._room = self.files, [], MAX_CAPTURED_SIZE
        self.keep(file for file in files if file.until >= ended_before or file.pid in needed)

    def now(self) -> int:
        return 0 if self.clock is None else time.clock_gettime_ns(self.clock)

    def wall_time(self, moment: int) -> float:
        """Of a time in the recording. 0 if that is not known."""
        if self.clock is None or not moment:
            return 0
        return time.time() - (time.clock_gettime_ns(self.clock) - moment) / 1e9

    def tick_reading(self) -> tuple[int, int]:
        from reperf.record.capture.tick_counter import read_ticks

        if self.clock is None:
            return 0, 0
        read_ticks()  # the first call is slow
        before = read_ticks()
        now = time.clock_gettime_ns(self.clock)
        return (before + read_ticks()) // 2, now
