"""Works out when the code in each line of a perf map was loaded. The format has no times."""

from bisect import bisect_right
from collections.abc import Iterable
from operator import itemgetter
from typing import TYPE_CHECKING

from reperf.objects.jit_files import BUFFER_SIZE, NOT_KNOWN, LoadTimes
from reperf.objects.locate.search_paths import plain_lines

if TYPE_CHECKING:
    from reperf.record.capture.compilation_log import CompiledMethod


class MapGrowth:
    """For a JIT that appends a line as it loads the code."""

    def __init__(self) -> None:
        self.grew_at = 0
        self._times: list[LoadTimes] = []
        self.size = 0
        self.seen_at = 0

    def size_by(self, moment: int) -> int:
        """It had at least this size then."""
        count = bisect_right(self._times, moment, key=itemgetter(2))
        return self._times[count - 1].size if count else 0

    def begin_anew(self) -> None:
        self._times, self.size, self.seen_at = [], 0, 0

    def see(self, size: int, before: int, after: int, written_by: int = NOT_KNOWN) -> None:
        """The file had this size at some moment between two times."""
        if size < self.size:
            self.begin_anew()
        if size > self.size:
            earliest = max(self.seen_at, self.grew_at)
            self.size, self.grew_at = size, max(min(after, written_by), earliest)
            self._times.append(LoadTimes(size, earliest, self.grew_at))
        self.seen_at = before

    def earliest_after(self, start: int) -> int:
        """Of the loads in the file from `start` on, or else of its last ones."""
        later = bisect_right(self._times, start, key=itemgetter(0))
        return self._times[min(later, len(self._times) - 1)].earliest

    def times(self, text: bytes, start: int) -> list[LoadTimes]:
        """Of `text`, which is the file from `start` on."""
        later = self._times[bisect_right(self._times, start, key=itemgetter(0)) :]
        times = [each._replace(size=each.size - start) for each in later]
        # A JIT that writes whole buffers loaded their code at any time since it wrote the one
        # before, which may be before that one was seen.
        is_buffered = any(
            each.size % BUFFER_SIZE == 0 and not text.endswith(b"\n", 0, each.size)
            for each in times
        )
        found, raw_size, size, last_write = [], 0, 0, 0
        for end, earliest, latest in times:
            size += len(plain_lines(text[raw_size:end]))
            found.append(LoadTimes(size, last_write if is_buffered else earliest, latest))
            raw_size, last_write = end, earliest
        return found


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
    known = set(map(_start_and_name, lines))
    listed = text.splitlines(keepends=True)
    whole = b"".join([*lines, *(line for line in listed if _start_and_name(line) not in known)])
    return whole, [*times, LoadTimes(len(whole), 0, NOT_KNOWN)]


def _start_and_name(line: bytes) -> tuple[bytes, bytes]:
    """Its size may differ: the log counts a method's data too, and the map only its code."""
    start, _, rest = line.partition(b" ")
    return start.lstrip(b"0x"), rest.partition(b" ")[2]
