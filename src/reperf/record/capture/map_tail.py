"""Follows a perf map as it grows, for a stream, whose reader cannot wait for the whole."""

import os
from collections.abc import Iterator
from itertools import pairwise

from reperf.objects.file_marks import FileMark, mark_at
from reperf.objects.jit_files import BUFFER_SIZE, LoadTimes, MapNote, NewLines, SkippedLines
from reperf.objects.locate.search_paths import plain_lines, whole_lines
from reperf.record.capture.map_history import MapGrowth

MAX_TAKEN_SIZE = 192 << 20  # at once; both the recorder and its reader hold that in memory


class MapTail:
    def __init__(self, pid: int, start: int) -> None:
        """The lines before `start` are another process's."""
        self._pid = pid
        self._taken = FileMark(start)
        self._taken_at = 0

    def take(self, file: int, growth: MapGrowth, since: int) -> Iterator[MapNote]:
        """The whole lines that `growth` has seen since the last call."""
        last, last_time = self._taken, self._taken_at
        if not last.last_bytes and growth.size % BUFFER_SIZE == 0:
            return  # whole buffers tell of their code too late, so the reader reads the map itself
        self._taken_at = max(growth.seen_at, growth.grew_at)
        is_rewritten = not last.is_in(file)
        if is_rewritten:  # any line since the last call went with the rest
            self._taken = FileMark()
            yield SkippedLines(self._pid, since, last_time)
        start = self._taken.size
        if growth.size - start > MAX_TAKEN_SIZE:
            self._taken = mark_at(file, growth.size)
            if last.last_bytes:  # or else the reader has no lines yet, and can read the map itself
                yield SkippedLines(self._pid, since, growth.earliest_after(last.size))
            return
        text = whole_lines(os.pread(file, max(growth.size - start, 0), start))
        is_in_line = self._taken.last_bytes[-1:] not in (b"", b"\n")  # after a skip
        self._taken = self._taken.after(text)
        if is_in_line:
            text = text.partition(b"\n")[2]
        if not text:
            return
        lines = plain_lines(text)
        times = growth.times(text, self._taken.size - len(text))
        # The reader takes one batch after another, and those of a buffered map overlap in time.
        if is_rewritten or any(one.latest > other.earliest for one, other in pairwise(times)):
            times = [LoadTimes(len(lines), last_time, max(growth.grew_at, last_time))]
        yield NewLines(self._pid, since, lines, times)
