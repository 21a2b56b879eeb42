"""Many small maps from addresses to numbers, kept in shared columns."""

from __future__ import annotations

import cython

from reperf.errors import LimitExceeded

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.sorting import sorted_order
    from reperf.base.types import I32, I64, U64

MAX_RANGES = 1 << 24
SMALL_MAP = 128


class AddressMaps:
    """`add` the ranges of one map, which may overlap, then `finish` it.

    A range that starts outside the object's code is dropped. That is how discarded functions look:
    linkers move them to address 0, 1, -1 or -2, and leave their sizes alone.
    """

    def __init__(self, code_start: U64, code_end: U64, origin: str) -> None:
        self.code_start = code_start
        self.code_end = code_end
        self.origin = origin
        self.bounds = WordList()  # the low and high address of each pending range
        self.pending = IntList()
        self.starts = WordList()  # finished maps, as runs of disjoint segments
        self.values = IntList()
        self.firsts = IntList([0])
        self.small_order = IntList()
        self.ranks = IntList()
        self.unpainted = IntList()
        self.renew()

    def is_code(self, address: U64) -> cython.bint:
        return self.code_start <= address < self.code_end

    def renew(self) -> I32:
        """Starts a new piece of work, with a new allowance of ranges."""
        self.allowance = MAX_RANGES
        return self.abandon()

    def abandon(self) -> I32:
        """Drops the pending ranges."""
        self.bounds.count = 0
        self.pending.count = 0
        self.discarded_end: U64 = 0  # of those that were dropped for starting at 0
        return 0

    def add(self, low: U64, high: U64, value: I32) -> I32:
        self.allowance -= 1
        if self.allowance < 0:
            raise LimitExceeded(f"{self.origin}: more than {MAX_RANGES} address ranges")
        if low == 0:
            self.discarded_end = max(self.discarded_end, high)
        elif low < high and self.is_code(low):
            self.bounds.append(low)
            self.bounds.append(high)
            self.pending.append(value)
        return 0

    def finish(self, first_wins: cython.bint) -> I32:
        """Returns the map's number. Where ranges overlap, the first or the last one added wins."""
        if self.pending.count:
            self.paint(first_wins)
        self.abandon()
        return self.firsts.append(self.starts.count) - 1

    def paint(self, first_wins: cython.bint) -> I32:
        """Cuts the addresses at every bound, and gives each segment to the range that wins it."""
        order: IntList = self.sorted_bounds()
        first: I64 = self.starts.count
        index: I64
        self.ranks.resize(order.count, 0)
        self.unpainted.count = 0
        for index in range(order.count):
            bound: U64 = self.bounds.items[order.items[index]]
            if index == 0 or bound != self.starts.items[self.starts.count - 1]:
                self.starts.append(bound)
                self.values.append(-1)
                self.unpainted.append(self.unpainted.count)
            self.ranks.items[order.items[index]] = self.unpainted.count - 1
        for index in range(self.pending.count):
            chosen: I64 = index if first_wins else self.pending.count - 1 - index
            segment: I64 = self.next_unpainted(self.ranks.items[2 * chosen])
            while segment < self.ranks.items[2 * chosen + 1]:
                self.values.items[first + segment] = self.pending.items[chosen]
                self.unpainted.items[segment] = segment + 1
                segment = self.next_unpainted(segment + 1)
        return 0

    def sorted_bounds(self) -> IntList:
        """A small map gets an insertion sort, since the general one has to allocate."""
        if self.bounds.count > SMALL_MAP:
            return sorted_order(self.bounds)
        order: IntList = self.small_order
        order.resize(self.bounds.count, 0)
        index: I64
        for index in range(self.bounds.count):
            bound: U64 = self.bounds.items[index]
            position: I64 = index
            while position and self.bounds.items[order.items[position - 1]] > bound:
                order.items[position] = order.items[position - 1]
                position -= 1
            order.items[position] = index
        return order

    def next_unpainted(self, segment: I64) -> I64:
        """Follows the links over painted segments, and halves the path for the next search."""
        while self.unpainted.items[segment] != segment:
            self.unpainted.items[segment] = self.unpainted.items[self.unpainted.items[segment]]
            segment = self.unpainted.items[segment]
        return segment

    def find(self, number: I32, address: U64) -> I32:
        """The value that map `number` gives the address, or -1."""
        first: I64 = self.firsts.items[number]
        above: I64 = self.starts.bisect(address, first, self.firsts.items[number + 1])
        return self.values.items[above - 1] if above > first else -1
