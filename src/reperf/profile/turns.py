"""Samples whose turn has come, each with what the machine looked like at that moment."""

from __future__ import annotations

import cython

from reperf.perfdata.records import Record

if not cython.compiled:
    from reperf.native.lists import IntList, WordList
    from reperf.native.types import I32


class Turns:
    def __init__(self) -> None:
        self.positions = IntList()
        self.deferred_positions = IntList()  # of the record with its user callchain, or 0
        self.events = IntList()
        self.threads = IntList()
        self.spaces = IntList()
        self.kernel_spaces = IntList()
        self.times = WordList()
        self.periods = WordList()
        self.side_records: list[tuple[int, int, Record]] = []  # as in SampleBatch

    def __len__(self) -> int:
        return self.positions.count

    def clear(self) -> I32:
        self.positions.count = self.deferred_positions.count = self.events.count = 0
        self.threads.count = self.spaces.count = self.kernel_spaces.count = 0
        self.times.count = self.periods.count = 0
        self.side_records = []
        return 0
