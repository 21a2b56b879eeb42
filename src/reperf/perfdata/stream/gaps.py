"""The times in which a ring lost records.

A loss begins after the ring's last record, and is over once the recorder has emptied the ring. Its
LOST record comes only with the ring's next one, which may be much later.
"""

from heapq import heappush

from reperf.tuples import NamedTuple

LOST_DELAY = 100_000  # nanoseconds by which a LOST record may be stamped after that next one


class Gap(NamedTuple):
    start: int
    end: int
    is_told: bool = False  # it is the moment of a LOST record, and holds the ring's next record
    cpu: int = -1  # of that record, if it says


class Gaps:
    """Hands each gap to those who follow them, and keeps none."""

    def __init__(self) -> None:
        self._heaps: list[list[Gap]] = []
        self._found: list[Gap] = []  # a pipe is read a little before anyone can follow
        self._untold: list[int] = []

    def follow(self) -> list[Gap]:
        """A heap for one reader to pop. It gains each gap before the records in that are read."""
        self._heaps.append([])
        return self._heaps[-1]

    def add(self, start: int, end: int) -> None:
        if start < end:
            self._found.append(Gap(start, end))

    def add_told(self, time: int, cpu: int) -> None:
        self._found.append(Gap(max(time - LOST_DELAY, 0), time, True, cpu))

    def add_untold(self, last: int) -> None:
        """For a ring that our recorder has found full, and that has been quiet since."""
        self._untold.append(last)

    def end_round(self, newest: int) -> None:
        while self._untold:
            self.add(self._untold.pop(), newest + 1)

    def hand_out(self) -> None:
        for heap in self._heaps:
            for gap in self._found:
                heappush(heap, gap)
        self._found.clear()
