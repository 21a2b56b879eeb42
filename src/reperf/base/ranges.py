"""A set of addresses that grows by ranges."""

from bisect import bisect_left, bisect_right


class RangeSet:
    def __init__(self) -> None:
        self._edges: list[int] = []  # starts and ends in turn

    def add(self, start: int, end: int) -> None:
        first, last = bisect_left(self._edges, start), bisect_right(self._edges, end)
        edges = [start] if first % 2 == 0 else []
        self._edges[first:last] = [*edges, end] if last % 2 == 0 else edges

    def covers(self, start: int, end: int) -> bool:
        following = bisect_right(self._edges, start)
        return following % 2 == 1 and end <= self._edges[following]

    def overlaps(self, start: int, end: int) -> bool:
        following = bisect_right(self._edges, start)
        return following % 2 == 1 or bisect_left(self._edges, end) > following
