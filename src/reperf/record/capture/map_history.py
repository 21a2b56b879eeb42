"""Works out when the code in each line of a perf map was loaded. The format has no times."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from reperf.objects.jit_files import NOT_KNOWN, LoadTimes

if TYPE_CHECKING:
    from reperf.record.capture.compilation_log import CompiledMethod

_SIZE_FIELD = re.compile(rb"0x0*(\w+) \w+ ")


class MapGrowth:
    """For a JIT that appends a line as it loads the code."""

    def __init__(self) -> None:
        self.grew_at = 0
        self._times: list[LoadTimes] = []
        self._size = 0
        self._seen_at = 0

    def see(self, size: int, before: int, after: int) -> None:
        """The file had this size at some moment between two times."""
        if size < self._size:  # it was written anew
            self._times, self._size, self._seen_at = [], 0, 0
        if size > self._size:
            self._times.append(LoadTimes(size, self._seen_at, after))
            self._size, self.grew_at = size, after
        self._seen_at = before

    def times(self, start: int) -> list[LoadTimes]:
        """Of the part of the file from `start` on."""
        return [each._replace(size=each.size - start) for each in self._times if each.size > start]


def without_replacements(text: bytes, first_text: bytes) -> bytes:
    """A JVM's map, less the code that took the place of other code since an earlier map."""
    from reperf.objects.reused_code import without_reuse

    settled = set(without_reuse(first_text + text).split(b"\n"))
    return b"".join(line + b"\n" for line in text.split(b"\n") if line and line in settled)


def with_logged_code(
    text: bytes, methods: Iterable["CompiledMethod"], clock_lead: int
) -> tuple[bytes, list[LoadTimes]]:
    """A JVM's map, with every method that it compiled. `clock_lead` is over the wall clock."""
    lines, times, size = [], [], 0
    for method in methods:
        lines.append(b"%#x %#x %b\n" % (method.start, method.size, method.name))
        size += len(lines[-1])
        time = max(method.time + clock_lead, 0)
        times.append(LoadTimes(size, time, time))
    known = set(map(_without_size, lines))
    lines += [line for line in text.splitlines(keepends=True) if _without_size(line) not in known]
    whole = b"".join(lines)
    return whole, [*times, LoadTimes(len(whole), 0, NOT_KNOWN)]


def _without_size(line: bytes) -> bytes:
    """The compilation log counts a method's data too, and the map only its code."""
    return _SIZE_FIELD.sub(rb"\1 ", line, count=1)
