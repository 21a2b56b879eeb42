"""Follows a perf map as it grows, for a stream, whose reader cannot wait for the whole."""

import os

from reperf.objects.jit_files import LoadTimes, NewLines, SkippedLines
from reperf.objects.locate.search_paths import plain_lines
from reperf.record.capture.map_history import BUFFER_SIZE, MapGrowth

MAX_TAKEN_SIZE = 192 << 20  # at once; both the recorder and its reader hold that in memory

_CHECKED_SIZE = 256


class MapTail:
    def __init__(self, pid: int, start: int) -> None:
        """The lines before `start` are another process's."""
        self._pid = pid
        self._end = start
        self._last_bytes = b""

    def take(self, file: int, growth: MapGrowth, since: int) -> NewLines | SkippedLines | None:
        """The whole lines that `growth` has seen since the last call."""
        last, last_end = self._last_bytes, self._end
        if not last and growth.size % BUFFER_SIZE == 0:
            return None  # a JIT that writes whole buffers tells of its code too late
        is_rewritten = os.pread(file, len(last), self._end - len(last)) != last
        if is_rewritten:
            self._end, self._last_bytes = 0, b""
        start = self._end
        if growth.size - start > MAX_TAKEN_SIZE:
            self._skip_to(file, growth.size)
            if not last:  # no line has been passed on, so the reader can read the map itself
                return None
            return SkippedLines(self._pid, since, growth.earliest_after(last_end))
        text = os.pread(file, max(growth.size - start, 0), start)
        text = text[: text.rfind(b"\n") + 1]
        is_in_line = self._last_bytes[-1:] not in (b"", b"\n")  # after a skip
        self._end += len(text)
        self._last_bytes = (self._last_bytes + text[-_CHECKED_SIZE:])[-_CHECKED_SIZE:]
        if is_in_line:
            text = text.partition(b"\n")[2]
        if not text:
            return None
        lines = plain_lines(text)
        if is_rewritten:
            return NewLines(self._pid, since, lines, [LoadTimes(len(lines), 0, growth.grew_at)])
        return NewLines(self._pid, since, lines, growth.times(text, self._end - len(text)))

    def _skip_to(self, file: int, end: int) -> None:
        size = min(end, _CHECKED_SIZE)
        self._end, self._last_bytes = end, os.pread(file, size, end - size)
