"""The times in which a ring lost records.

A loss begins after the ring's last record, and is over once the recorder has emptied the ring. Its
LOST record comes only with the ring's next one, which may be much later, or never.
"""

from collections import Counter
from heapq import heappush

from reperf.base.lists import WordList, filled_words
from reperf.tuples import NamedTuple

LOST_DELAY = 100_000  # nanoseconds by which a LOST record may be stamped after that next one
RINGS = 4096  # a power of two
NO_RING = -1


class Gap(NamedTuple):
    start: int
    end: int
    is_told: bool = False  # it is the moment of a LOST record, and holds the ring's next record
    cpu: int = -1  # of that record, if it says


class Gaps:
    """Hands each gap to those who follow them, and keeps none. The queue fills the two lists."""

    def __init__(self) -> None:
        self.last_times = filled_words(2 * (RINGS + 1), 0)  # of the last two records of each ring
        self.round_ends = WordList()  # the newest time at the end of each round that is kept
        self.keeps_rounds = False  # for a reader that wants only the gaps, however late
        self._released = 0  # it is too late to doubt the records up to this time
        self._heaps: list[list[Gap]] = []
        self._found: list[Gap] = []  # a pipe is read a little before anyone can follow
        self._untold: list[int] = []
        self._owed: Counter[int] = Counter()  # by ring: what it lost in all, less what it told of

    def follow(self) -> list[Gap]:
        """A heap for one reader to pop. It gains each gap before the records in that are read."""
        self._heaps.append([])
        return self._heaps[-1]

    def add_told(self, ring: int, count: int, time: int, cpu: int) -> None:
        """For a LOST record."""
        self._owed[ring] -= count
        self._found.append(Gap(max(time - LOST_DELAY, 0), time, True, cpu))
        last = self._last_time(ring, 1)
        if last > time - LOST_DELAY:  # in a sorted file, the ring's next record may come first
            last = self._last_time(ring, 0)
        self._add_after(max(last, self._released), time)

    def add_untold(self, last: int) -> None:
        """For a ring that our recorder has found full, and that has been quiet since."""
        self._untold.append(last)

    def add_total(self, ring: int, count: int) -> None:
        self._owed[ring] += count

    def add_never_told(self, end: int) -> None:
        """Once the totals are in. One of no ring may be that of any."""
        rings = [ring for ring, count in self._owed.items() if count > 0]
        if NO_RING in rings:
            rings = list(range(RINGS)) if self._owed.total() > 0 else []
        for ring in rings:
            if last := self._last_time(ring, 1):
                self._add_after(last, end)

    def end_round(self, newest: int) -> None:
        while self._untold:
            self._add(self._untold.pop(), newest + 1)

    def hand_out(self, limit: int) -> None:
        """Before the records up to `limit` are released."""
        for heap in self._heaps:
            for gap in self._found:
                heappush(heap, gap)
        self._found.clear()
        if not self.keeps_rounds and len(self.round_ends):
            self._released, newest = limit, self.round_ends[len(self.round_ends) - 1]
            self.round_ends.resize(0, 0)
            self.round_ends.append(newest)

    def _last_time(self, ring: int, which: int) -> int:
        return self.last_times[2 * ring + which] if ring != NO_RING else 0

    def _add_after(self, last: int, latest: int) -> None:
        """The ring was emptied in the round that holds its last record. But a slow write may have
        held that round up, and what other rings took meanwhile is in the next.
        """
        ends = self.round_ends
        index = ends.count_at_most(max(last - 1, 0)) + 1
        self._add(last, min(ends[index] + 1, latest) if index < len(ends) else latest)

    def _add(self, start: int, end: int) -> None:
        if start < end:
            self._found.append(Gap(start, end))
