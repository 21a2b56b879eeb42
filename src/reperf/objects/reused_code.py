"""Tells apart the lines of a perf map that name the same memory at different times.

Such lines are spread over *layers*, in each of which no two overlap. A layer is an object of its
own, and a line's range is mapped to it from the time that its code was loaded. Layer 0 has all
other lines, so reused memory has no name there.
"""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from operator import itemgetter

from reperf.objects.jit_files import NOT_KNOWN, LoadTimes
from reperf.objects.locate.search_paths import plain_lines
from reperf.objects.symbols.named import UP_TO_LINE_END, Symbols
from reperf.objects.symbols.sources import read_perf_map
from reperf.tuples import NamedTuple


class MapLoad(NamedTuple):
    """From `time` on, a range is named by one layer of a perf map."""

    time: int
    start: int
    size: int
    layer: int


class ReusedCode:
    """A line is known by its place among the map's well-formed lines."""

    def __init__(self, raw_text: bytes, times: Sequence[LoadTimes]) -> None:
        """Without `times` nothing tells the lines apart, and all stay in layer 0."""
        self._text = plain_lines(raw_text)
        self._lines = Symbols(read_perf_map(self._text), [self._text], UP_TO_LINE_END)
        self.has_lines = len(self._lines) > 0
        self.has_overlaps = self._lines.table.has_overlaps()
        self._times = times
        self._raw_text = raw_text
        self._layers: dict[int, int] = {}  # of the lines that are not in layer 0
        self._members: list[list[int]] = [[]]  # of each layer but that
        if times and self.has_overlaps:
            for lines in self._overlapping():
                self._spread(lines)

    @cached_property
    def _ranges(self) -> list[tuple[int, int]]:
        """The start and the size of each line."""
        return list(zip(self._lines.table.addresses, self._lines.table.sizes, strict=True))

    @cached_property
    def _ends(self) -> list[int]:
        """Where the lines of each of `times` end, once their line endings are plain."""
        pieces = pairwise([0, *(each.size for each in self._times)])
        return list(accumulate(len(plain_lines(self._raw_text[a:b])) for a, b in pieces))

    def text_of(self, layer: int) -> bytes:
        if layer:
            return b"\n".join(self._text[slice(*self._span(line))] for line in self._members[layer])
        edges = [edge for line in sorted(self._layers) for edge in self._span(line)]
        kept = zip([0, *edges[1::2]], [*edges[::2], len(self._text)], strict=True)
        return b"".join(self._text[start:end] for start, end in kept)

    def loads(self) -> list[MapLoad]:
        """Those of the reused memory, in the order in which they apply at equal times."""
        return self._loads_of(sorted(self._layers))

    def loads_after(self, start: int, size: int, count: int) -> list[MapLoad]:
        """Those of all lines that follow the `count`th with this range."""
        places = [line for line, each in enumerate(self._ranges) if each == (start, size)]
        first = places[count - 1] + 1 if count <= len(places) else len(self._ranges)
        return self._loads_of(range(first, len(self._ranges)))

    def _loads_of(self, lines: Sequence[int]) -> list[MapLoad]:
        # These come from one listing of the code that was alive, so they do not overlap each other.
        undated = sorted(self._ranges[line] for line in lines if self._is_undated(line))
        loads = []
        for line in lines:
            start, size = self._ranges[line]
            if line not in self._layers:
                loads.append(MapLoad(0, start, size, 0))
                continue
            _, earliest, latest = self._times_of(line)
            if earliest < latest:  # in between, either code may be there
                loads.append(MapLoad(earliest, start, size, 0))
            if latest != NOT_KNOWN:
                loads.append(MapLoad(latest, start, size, self._layers[line]))
                loads += [MapLoad(latest, *each, 0) for each in _touching(undated, start, size)]
        return loads

    def _is_undated(self, line: int) -> bool:
        return line in self._layers and self._times_of(line).latest == NOT_KNOWN

    def _times_of(self, line: int) -> LoadTimes:
        index = bisect_right(self._ends, self._lines.table.name_places[line] - 1)
        return self._times[min(index, len(self._times) - 1)]

    def _span(self, line: int) -> tuple[int, int]:
        place = self._lines.table.name_places[line]
        end = self._text.find(b"\n", place)
        return self._text.rfind(b"\n", 0, place) + 1, end if end >= 0 else len(self._text)

    def _overlapping(self) -> Iterator[list[int]]:
        """Each run of lines that overlap, by address, unless all have one name."""
        runs: list[list[int]] = []
        reach = 0
        for line in sorted(range(len(self._ranges)), key=self._ranges.__getitem__):
            start, size = self._ranges[line]
            if start >= reach:
                runs.append([])
            runs[-1].append(line)
            reach = max(reach, start + size)
        return (run for run in runs if len(run) > 1 and len(set(map(self._lines.name, run))) > 1)

    def _spread(self, lines: list[int]) -> None:
        """Code that comes back to its place keeps its layer, and so is one function."""
        known: dict[tuple[int, int, str], int] = {}
        ends: list[tuple[int, int]] = []  # how far each layer is taken
        for line in lines:
            start, size = self._ranges[line]
            code = start, size, self._lines.name(line)
            if code not in known:
                is_free = bool(ends) and ends[0][0] <= start
                known[code] = heapq.heappop(ends)[1] if is_free else len(ends) + 1
                heapq.heappush(ends, (start + size, known[code]))
                if known[code] == len(self._members):
                    self._members.append([])
                self._members[known[code]].append(line)
            self._layers[line] = known[code]


def without_reuse(text: bytes) -> bytes:
    """Only those lines of a perf map that hold at any time."""
    return ReusedCode(text, [LoadTimes(len(text), 0, NOT_KNOWN)]).text_of(0)


def _touching(ranges: list[tuple[int, int]], start: int, size: int) -> list[tuple[int, int]]:
    """`ranges` are sorted and apart."""
    first = bisect_right(ranges, start, key=sum)
    return ranges[first : bisect_left(ranges, start + size, key=itemgetter(0))]
