"""Numbers the distinct sets of values that samples have in the columns that were asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython

from reperf.profile.sinks.needs import Needs

if TYPE_CHECKING:
    from reperf.session.session import Session
    from reperf.session.trace_values import TraceValues

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64
    from reperf.profile.sinks.batch import SampleBatch


class ValueSets:
    def __init__(self, needs: Needs) -> None:
        computed = dict(needs.computed)
        # Computed columns may have many values. Last, they multiply no other's prefixes.
        self.columns = (*needs.columns.difference(computed), *computed)
        self.computed = {self.columns.index(column): computed[column] for column in computed}
        self.lists: list[list[int | str]] = [[] for _ in self.columns]
        self.values = dict(zip(self.columns, self.lists, strict=True))
        self.count = 0
        self.names: list[dict[int, str]] = [{} for _ in self.columns]
        self.prefixes = Interner()  # a sample's values, one after the other
        self.numbers = IntList()
        self.traces: dict[int, TraceValues] = {}

    def read_tracepoints_of(self, session: Session) -> None:
        for index, column in enumerate(self.columns):
            if column.trace is not None:
                from reperf.session import trace_values

                self.traces[index] = trace_values.TraceValues(
                    session, column.trace, self.names[index]
                )

    def number(self, batch: SampleBatch) -> None:
        """Fills the batch's `value_sets` from its `values`."""
        sample: I64
        index: I64
        width: I64 = len(self.columns)
        if not width:
            return
        for index, trace in self.traces.items():
            trace.fill(batch, index, width)
        for index, compute in self.computed.items():
            values: IntList = compute(batch)
            for sample in range(batch.count):
                batch.values.items[sample * width + index] = values.items[sample]
        for column, names in zip(self.columns, self.names, strict=True):
            if column.naming:
                found = [column.naming(record) for _, record in batch.side_records]
                names.update(filter(None, found))
        for sample in range(batch.count):
            prefix: I32 = -1
            for index in range(sample * width, (sample + 1) * width):
                prefix = self.prefixes.intern(prefix, batch.values.items[index])
            if prefix >= self.numbers.count:
                self.numbers.resize(prefix + 1, self.add(batch, sample * width))
            batch.value_sets.items[sample] = self.numbers.items[prefix]

    def add(self, batch: SampleBatch, first: I64) -> I32:
        """Returns the number of the new set."""
        index: I64
        for index in range(len(self.columns)):
            value: int = batch.values.items[first + index]
            names: dict[int, str] = self.names[index]
            values: list[int | str] = self.lists[index]
            values.append(names.get(value, value) if names else value)
        self.count += 1
        return self.count - 1
