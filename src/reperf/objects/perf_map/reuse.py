"""Tells apart, by their times, the lines of a perf map that name the same memory.

Such lines are spread over *layers*, in each of which no two overlap. A layer is an object of its
own, and a line's range is mapped to it from the time that its code was loaded.
"""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import itemgetter

from reperf.base.ranges import RangeSet
from reperf.objects.identity import FIRST_NAMED, LASTING, NAMELESS
from reperf.objects.jit_files import FREED, NOT_KNOWN, LoadTimes
from reperf.objects.perf_map.lines import MapLines
from reperf.tuples import NamedTuple


class MapLoad(NamedTuple):
    """From `time` on, a range is named by one layer."""

    time: int
    start: int
    end: int
    layer: int


class Layers:
    def __init__(
        self, lines: MapLines, times: Sequence[LoadTimes], inherited: Sequence[MapLines] = ()
    ) -> None:
        """Without `times`, all lines are lasting. `inherited` are the maps from before a fork."""
        self.of_lines: dict[int, int] = {}  # of those that are not lasting
        self.members: dict[int, list[int]] = {}  # by layer
        self._lines = lines
        self._times = times
        self._sizes = [each.size for each in times[:-1]]  # the last has all other lines
        self._replacing = lines.overlapping(inherited) if times else set()
        if times and (lines.reused or self._replacing):
            for run in lines.runs():
                if run[0] in lines.reused or not self._replacing.isdisjoint(run):
                    self._spread(run)

    def loads(self, first_line: int = 0) -> list[MapLoad]:
        """Of the reused memory, in the order in which they apply at equal times."""
        if not self.of_lines:
            return []
        ranges, lines = self._lines.ranges, sorted(self.of_lines)
        times = list(map(self._times_of, lines))
        # These come from one listing of the code that was alive, so they do not overlap each other.
        pairs = zip(lines, times, strict=True)
        undated = sorted(ranges[line] for line, each in pairs if each.latest == NOT_KNOWN)
        used = RangeSet()
        loads: dict[tuple[int, int, int], int] = {}

        def load(time: int, start: int, end: int, layer: int) -> None:
            """No sample can see an earlier load of the same range at the same time."""
            loads.pop((time, start, end), None)
            loads[time, start, end] = layer

        looks = sorted({each.latest for each in times})
        for line, (_, earliest, latest) in zip(lines, times, strict=True):
            start, end = ranges[line]
            if not used.covers(start, end):
                if not (used.overlaps(start, end) or line in self._replacing):
                    latest = earliest  # no other code can have run there
                used.add(start, end)
            if line < first_line:
                continue
            if earliest < latest:
                load(earliest, start, end, NAMELESS)
                look = looks[bisect_left(looks, latest) - 1]
                if earliest < look < latest != NOT_KNOWN:  # the buffer before it is named only then
                    load(look, start, end, NAMELESS)
            if latest != NOT_KNOWN:
                load(latest, start, end, self.of_lines[line])
                for each in _overlapping(undated, start, end) if undated else ():
                    load(latest, *each, NAMELESS)
        return [MapLoad(*when, layer) for when, layer in loads.items()]

    def all_loads_from(self, first_line: int) -> list[MapLoad]:
        """Of the lasting lines too."""
        later = range(first_line, len(self._lines))
        lasting = (self._lines.ranges[line] for line in later if line not in self.of_lines)
        return [MapLoad(0, *each, LASTING) for each in lasting] + self.loads(first_line)

    def _times_of(self, line: int) -> LoadTimes:
        return self._times[bisect_left(self._sizes, self._lines.name_places[line])]

    def _spread(self, run: list[int]) -> None:
        """Code that comes back to its place keeps its layer, and so is one function."""
        known: dict[tuple[int, int, str], int] = {}
        ends: list[tuple[int, int]] = []  # how far each layer is taken
        for line in run:
            start, end = self._lines.ranges[line]
            name = self._lines.name(line)
            code = start, end, name
            if name == FREED:
                known[code] = NAMELESS
            elif code not in known:
                is_free = bool(ends) and ends[0][0] <= start
                known[code] = heapq.heappop(ends)[1] if is_free else FIRST_NAMED + len(ends)
                heapq.heappush(ends, (end, known[code]))
                self.members.setdefault(known[code], []).append(line)
            self.of_lines[line] = known[code]


def _overlapping(ranges: list[tuple[int, int]], start: int, end: int) -> list[tuple[int, int]]:
    """`ranges` are sorted and apart."""
    first = bisect_right(ranges, start, key=itemgetter(1))
    return ranges[first : bisect_left(ranges, end, key=itemgetter(0))]
