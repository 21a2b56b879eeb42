"""Follows a perf map as it grows, for a stream, whose reader cannot wait for the whole."""

import os

from reperf.objects.jit_files import LoadTimes
from reperf.objects.locate.search_paths import plain_lines
from reperf.record.capture.map_history import BUFFER_SIZE, MapGrowth

_CHECKED_SIZE = 256


class MapTail:
    def __init__(self, start: int) -> None:
        """The lines before `start` are another process's."""
        self._end = start
        self._last_bytes = b""

    def take(self, file: int, growth: MapGrowth) -> tuple[bytes, list[LoadTimes]]:
        """The whole lines that `growth` has seen since the last call."""
        last = self._last_bytes
        if not last and growth.size % BUFFER_SIZE == 0:
            return b"", []  # a JIT that writes whole buffers tells of its code too late
        is_rewritten = os.pread(file, len(last), self._end - len(last)) != last
        if is_rewritten:
            self._end, self._last_bytes = 0, b""
        start = self._end
        text = os.pread(file, max(growth.size - start, 0), start)
        text = text[: text.rfind(b"\n") + 1]
        if not text:
            return b"", []
        self._end += len(text)
        self._last_bytes = (self._last_bytes + text[-_CHECKED_SIZE:])[-_CHECKED_SIZE:]
        lines = plain_lines(text)
        if is_rewritten:
            return lines, [LoadTimes(len(lines), 0, growth.grew_at)]
        return lines, growth.times(text, start)
