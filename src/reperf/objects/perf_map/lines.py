"""The lines of a perf map, and which of them overlap."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from reperf.base.ranges import RangeSet
from reperf.objects.locate.search_paths import plain_lines
from reperf.objects.symbols.named import UP_TO_LINE_END, Symbols
from reperf.objects.symbols.sources import read_perf_map


def symbols_of(text: bytes) -> Symbols:
    return Symbols(read_perf_map(text), [text], UP_TO_LINE_END)


class MapLines:
    """A line is known by its place among those that are well formed."""

    def __init__(self, text: bytes) -> None:
        self.text = plain_lines(text)
        self.symbols = symbols_of(self.text)
        self.name = self.symbols.name
        self.name_places = self.symbols.table.name_places  # in `text`

    def __len__(self) -> int:
        return len(self.name_places)

    @cached_property
    def ranges(self) -> list[tuple[int, int]]:
        """The start and the end of each line's code."""
        table = self.symbols.table
        pairs = zip(table.addresses, table.sizes, strict=True)
        return [(start, start + size) for start, size in pairs]

    @cached_property
    def addresses(self) -> RangeSet:
        addresses = RangeSet()
        for start, end in sorted(self.ranges):
            addresses.add(start, end)
        return addresses

    def runs(self) -> Iterator[list[int]]:
        """All lines by address. Those that overlap, if only through others, make one run."""
        run: list[int] = []
        reach = 0
        for line in sorted(range(len(self)), key=self.ranges.__getitem__):
            start, end = self.ranges[line]
            if run and start >= reach:
                yield run
                run = []
            run.append(line)
            reach = max(reach, end)
        if run:
            yield run

    @cached_property
    def reused(self) -> set[int]:
        """The lines of those runs that have several names."""
        if not self.symbols.table.has_overlaps():
            return set()
        runs = (run for run in self.runs() if len(run) > 1 and len(set(map(self.name, run))) > 1)
        return {line for run in runs for line in run}

    def overlapping(self, others: Iterable["MapLines"]) -> set[int]:
        """The lines whose memory one of the other maps names too."""
        return {
            line
            for other in filter(None, others)
            for line, each in enumerate(self.ranges)
            if other.addresses.overlaps(*each)
        }

    def text_of(self, lines: Iterable[int]) -> bytes:
        return b"\n".join(self.text[slice(*self._span(line))] for line in lines)

    def text_from(self, first: int, last: int) -> bytes:
        return self.text[self._span(first)[0] : self._span(last)[1]]

    def text_without(self, lines: Iterable[int], size: int | None = None) -> bytes:
        """With a `size`, only of the lines that end within it."""
        text = self.text if size is None else self.text[: self.text.rfind(b"\n", 0, size) + 1]
        edges = [edge for line in sorted(lines) for edge in self._span(line)]
        kept = zip([0, *edges[1::2]], [*edges[::2], len(text)], strict=True)
        return b"".join(text[start:end] for start, end in kept)

    def _span(self, line: int) -> tuple[int, int]:
        place = self.name_places[line]
        end = self.text.find(b"\n", place)
        return self.text.rfind(b"\n", 0, place) + 1, end if end >= 0 else len(self.text)
