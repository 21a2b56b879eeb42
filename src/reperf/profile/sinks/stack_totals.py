"""The sink behind reports and pictures. It keeps one row for each distinct stack."""

from __future__ import annotations

import cython

from reperf.profile.hybrid import with_hybrid_sums
from reperf.profile.model import Profile
from reperf.profile.off_cpu import with_wall_clock
from reperf.profile.sinks.needs import Needs
from reperf.tuples import NamedTuple

if not cython.compiled:
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64
    from reperf.profile.projection import Projection, renumbering
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.sinks.sink import Sink
    from reperf.profile.sinks.stack_numbers import StackFinder, add_new_stacks
    from reperf.profile.stacks import StackTable
    from reperf.profile.totals import Totals


class Numbers(NamedTuple):
    """What each event, thread, value set and frame of one profile is numbered in another."""

    events: IntList
    threads: IntList
    value_sets: IntList
    frames: IntList


class StackTotals(Sink):
    def __init__(self, needs: Needs) -> None:
        Sink.__init__(self, needs)
        self.needs_gil = type(self) is not StackTotals  # a subclass may do more in `add`
        self.table = StackTable()
        self.totals = Totals()
        self.finder = StackFinder()

    def stack_table(self) -> StackTable:
        return self.table

    def add(self, batch: SampleBatch) -> None:
        if batch.stack_table is not self.table:
            batch.forget_stack_numbers()
            self.finder.find(batch, self.table)
            add_new_stacks(batch, self.table)
            batch.stack_table = self.table
        Sink.add(self, batch)

    def add_without_gil(self, batch: SampleBatch) -> I32:
        sample: I64
        for sample in range(batch.count):
            self.totals.prefetch(batch, sample)
            stack: I32 = batch.stacks.items[sample]
            self.totals.add_sample(batch, sample, batch.leaves.items[sample], stack)
        return 0

    def merge(self, stacks: StackTable, totals: Totals, numbers: Numbers) -> None:
        """Adds what another such sink gathered."""
        events: IntList = numbers.events
        threads: IntList = numbers.threads
        value_sets: IntList = numbers.value_sets
        frames: IntList = numbers.frames
        copies: Projection = renumbering(stacks, frames, self.table)
        row: I64
        for row in range(totals.samples.count):
            self.totals.add(
                events.items[totals.events.items[row]],
                threads.items[totals.threads.items[row]],
                value_sets.items[totals.value_sets.items[row]],
                totals.stops.items[row],
                frames.items[totals.leaves.items[row]],
                copies.node_of(totals.stacks.items[row], 0),
                totals.samples.items[row],
                totals.periods.items[row],
            )

    def finish(self, profile: Profile) -> Profile:
        profile = profile._replace(stacks=self.table, totals=self.totals)
        return with_hybrid_sums(with_wall_clock(profile))
