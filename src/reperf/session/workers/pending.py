"""Samples in time order, with their thread and address space, ready to decode."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, I64
    from reperf.profile.sinks.side_records import no_side_records


class PendingSamples:
    def __init__(self) -> None:
        self.count = 0  # the columns may be longer
        self.positions = IntList()
        self.deferred_positions = IntList()  # of the record with its user callchain, or 0
        self.events = IntList()
        self.threads = IntList()
        self.spaces = IntList()
        self.kernel_spaces = IntList()
        self.times = WordList()
        self.periods = WordList()
        self.side_records = no_side_records()

    def __len__(self) -> int:
        return self.count

    def clear(self) -> I32:
        self.count = 0
        return 0

    def add(self) -> I64:
        """Returns the new entry, whose columns the caller fills."""
        if self.count == self.positions.count:
            size: I64 = 2 * self.count + 64
            for numbers in (self.events, self.threads, self.spaces, self.kernel_spaces):
                numbers.resize(size, 0)
            for column in (self.positions, self.deferred_positions, self.times, self.periods):
                column.resize(size, 0)
        self.count += 1
        return self.count - 1
