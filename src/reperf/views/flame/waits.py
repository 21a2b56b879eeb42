"""Waits, cut at the edges of a page's slices of time as `report --time` cuts them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython

from reperf.views.flame.slicing import Slicing

if TYPE_CHECKING:
    from reperf.profile.sinks.wait_log import WaitLog

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.sorting import sorted_order
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.profile.sinks.sample_log import SampleLog
    from reperf.profile.totals import Totals
    from reperf.views.flame.rows import RowFolder, span_number

WHOLE_SLICE = 255
STATE_COLUMNS = ("stateThreads", "stateSlices", "stateLengths", "running", "runnable", "blocked")


class WaitSlicer:
    def __init__(self, folder: RowFolder, log: SampleLog, waits: WaitLog, slicing: Slicing) -> None:
        self.folder = folder
        self.log = log
        self.samples, self.leaves = waits.samples, waits.leaves
        self.starts, self.wake_times, self.ends = waits.starts, waits.wake_times, waits.ends
        self.start, self.length, self.total = slicing

    def slice_of(self, time: U64) -> I32:
        return (time - self.start) // self.length

    def add_rows(self, rows: Totals, event: I32) -> None:
        """A wait has a row for its first slice, one for its last, and one for all those between."""
        wait: I64
        for wait in range(self.samples.count):
            sample: I32 = self.samples.items[wait]
            thread: I32 = self.log.threads.items[sample]
            stack: I32 = self.log.stacks.items[sample]
            group: I32 = self.folder.groups.items[thread]
            node: I32 = self.folder.node_of(thread, stack, self.log.stops.items[sample])
            leaf: I32 = self.folder.leaves.items[self.leaves.items[wait]]
            time: U64 = self.starts.items[wait]
            end: U64 = self.ends.items[wait]
            while time < end:
                into: U64 = (time - self.start) % self.length
                count: U64 = 1 if into or end - time < self.length else (end - time) // self.length
                period: U64 = min(count * self.length - into, end - time)
                span: I32 = span_number(self.slice_of(time), count)
                time += period
                rows.add(event, group, span, 0, leaf, node, time == end, period)

    def states(self, group_count: I64, clock: int | None) -> dict[str, IntList]:
        """Runs of slices in which a thread spent the same shares of its time in each state.

        A thread runs whenever it does not wait, from the first that is seen of it to the last.
        That does not hold if waits are missing, and then the samples of `clock` say when it ran.
        """
        firsts: WordList = WordList([ALL_BITS] * group_count)
        lasts: WordList = WordList([0] * group_count)
        groups: WordList = WordList()
        index: I64
        group: I64
        for index in range(self.log.times.count):
            group = self.folder.groups.items[self.log.threads.items[index]]
            firsts.items[group] = min(firsts.items[group], self.log.times.items[index])
            lasts.items[group] = max(lasts.items[group], self.log.times.items[index])
        for index in range(self.samples.count):
            group = self.folder.groups.items[self.log.threads.items[self.samples.items[index]]]
            firsts.items[group] = min(firsts.items[group], self.starts.items[index])
            groups.append(group)

        sampled = self.sampled_times(clock) if clock is not None else None
        columns = {name: IntList() for name in STATE_COLUMNS}
        order: IntList = sorted_order(groups)
        index = 0
        for group in range(group_count):
            if firsts.items[group] >= lasts.items[group]:
                continue
            alive, runnable, blocked = (WordList([0] * self.total) for _ in range(3))
            if sampled is None:
                self.spread(alive, firsts.items[group], lasts.items[group])
            else:
                for time, period in sampled.get(group, ()):
                    self.spread(alive, max(time - period, 0), time)
            while index < order.count and groups.items[order.items[index]] <= cython.cast(
                U64, group
            ):
                wait: I32 = order.items[index]
                self.spread(blocked, self.starts.items[wait], self.wake_times.items[wait])
                self.spread(runnable, self.wake_times.items[wait], self.ends.items[wait])
                if sampled is not None:
                    self.spread(alive, self.starts.items[wait], self.ends.items[wait])
                index += 1
            self.add_runs(list(columns.values()), group, alive, runnable, blocked)
        return columns

    def sampled_times(self, event: int) -> dict[int, list[tuple[int, int]]]:
        """For each group, the time and the period of its samples."""
        found: dict[int, list[tuple[int, int]]] = {}
        for sample in self.log.of_events([event]):
            group = self.folder.groups[self.log.threads[sample]]
            found.setdefault(group, []).append((self.log.times[sample], self.log.periods[sample]))
        return found

    def spread(self, sums: WordList, start: U64, end: U64) -> I32:
        time: U64 = max(start, self.start)
        end = min(end, self.start + self.total * self.length)
        while time < end:
            part: U64 = min(self.length - (time - self.start) % self.length, end - time)
            sums.items[self.slice_of(time)] += part
            time += part
        return 0

    def add_runs(
        self,
        columns: list[IntList],
        group: I64,
        alive: WordList,
        runnable: WordList,
        blocked: WordList,
    ) -> None:
        lengths: IntList = columns[2]
        previous = (0, 0, 0)
        index: I64
        for index in range(self.total):
            waited: U64 = min(runnable.items[index] + blocked.items[index], alive.items[index])
            shares = (
                min((alive.items[index] - waited) * WHOLE_SLICE // self.length, WHOLE_SLICE),
                min(runnable.items[index] * WHOLE_SLICE // self.length, WHOLE_SLICE),
                min(blocked.items[index] * WHOLE_SLICE // self.length, WHOLE_SLICE),
            )
            if any(shares) and shares == previous:
                lengths.items[lengths.count - 1] += 1
            elif any(shares):
                for column, value in zip(columns, (group, index, 1, *shares), strict=True):
                    column.append(value)
            previous = shares
