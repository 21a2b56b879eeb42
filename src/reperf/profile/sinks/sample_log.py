"""Every sample of a recording, as columns, for the outputs that show samples one by one."""

from __future__ import annotations

from collections.abc import Collection

import cython

from reperf.profile.model import Profile
from reperf.profile.sinks.needs import Needs

if not cython.compiled:
    from reperf.base.cursor import Cursor
    from reperf.base.lists import IntList, WordList
    from reperf.base.sorting import sorted_order
    from reperf.base.text_buffer import TextBuffer
    from reperf.base.types import I32, I64, U64
    from reperf.profile.edges import EdgeTable
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.sinks.stack_totals import StackTotals
    from reperf.profile.totals import Totals


class SampleLog(StackTotals):
    def __init__(self, needs: Needs, edges: EdgeTable | None = None) -> None:
        """With the session's `edges`, it keeps each sample's details too."""
        StackTotals.__init__(self, needs)
        self.needs_gil = edges is not None or type(self) is not SampleLog
        self.events = IntList()
        self.threads = IntList()
        self.stops = IntList()
        self.stacks = IntList()
        self.times = WordList()
        self.periods = WordList()

        # The details, laid out as in a batch.
        self.edges = edges
        self.cpus = IntList()
        self.leaves = IntList()
        self.ips = WordList()
        self.branch_starts = IntList([0])
        self.sources = WordList()
        self.targets = WordList()
        self.source_frames = IntList()
        self.target_frames = IntList()
        self.branch_flags = WordList()
        self.branch_counters = WordList()
        self.raw_data = TextBuffer()
        self.raw_starts = WordList([0])

    def __len__(self) -> int:
        return self.events.count

    def add(self, batch: SampleBatch) -> None:
        sample: I64
        StackTotals.add(self, batch)
        if self.edges is not None:
            for sample in range(batch.count):
                self.add_details(batch, sample, self.edges)

    def add_without_gil(self, batch: SampleBatch) -> I32:
        StackTotals.add_without_gil(self, batch)
        self.events.extend(batch.events)
        self.threads.extend(batch.threads)
        self.stops.extend(batch.stops)
        self.stacks.extend(batch.stacks)
        self.times.extend(batch.times)
        return self.periods.extend(batch.periods)

    def add_details(self, batch: SampleBatch, sample: I64, edges: EdgeTable) -> I32:
        size: I64 = batch.raw_sizes.items[sample]
        source: I64 = batch.raw_positions.items[sample]
        target: I64 = self.raw_data.extend(size)
        if size:
            self.raw_data.items[target : target + size] = batch.data.data[source : source + size]
        self.raw_starts.append(self.raw_data.size)
        self.cpus.append(batch.cpus.items[sample])
        self.leaves.append(batch.leaves.items[sample])
        self.ips.append(batch.ips.items[sample])
        branch: I64
        first: I64 = batch.branch_starts.items[sample]
        for branch in range(first, batch.branch_starts.items[sample + 1]):
            self.sources.append(batch.sources.items[branch])
            self.targets.append(batch.targets.items[branch])
            self.source_frames.append(edges.source_frames.items[batch.branch_edges.items[branch]])
            self.target_frames.append(edges.target_frames.items[batch.branch_edges.items[branch]])
            self.branch_flags.append(batch.branch_flags.items[branch])
            self.branch_counters.append(batch.branch_counters.items[branch])
        self.branch_starts.append(self.sources.count)
        return 0

    def raw(self, sample: I64) -> bytes:
        """A tracepoint's fields."""
        return bytes(self.raw_data.storage[self.raw_starts[sample] : self.raw_starts[sample + 1]])

    def raw_batch(self, samples: IntList, big_endian: bool) -> SampleBatch:
        """These samples with their events and raw data alone, which is what field columns read."""
        batch: SampleBatch = SampleBatch(Cursor(self.raw_data.storage, "raw data", big_endian))
        batch.count = samples.count
        index: I64
        for index in range(samples.count):
            sample: I32 = samples.items[index]
            batch.events.append(self.events.items[sample])
            batch.raw_positions.append(self.raw_starts.items[sample])
            batch.raw_sizes.append(
                self.raw_starts.items[sample + 1] - self.raw_starts.items[sample]
            )
        return batch

    def add_totals(self, totals: Totals) -> None:
        """Takes each row for one sample, without a time."""
        row: I64
        for row in range(totals.samples.count):
            self.events.append(totals.events.items[row])
            self.threads.append(totals.threads.items[row])
            self.stops.append(totals.stops.items[row])
            self.stacks.append(totals.stacks.items[row])
            self.times.append(0)
            self.periods.append(totals.periods.items[row])

    def of_events(self, events: Collection[int]) -> IntList:
        """The numbers of their samples."""
        wanted: IntList = IntList(events)
        samples: IntList = IntList()
        sample: I64
        index: I64
        for sample in range(self.events.count):
            for index in range(wanted.count):
                if wanted.items[index] == self.events.items[sample]:
                    samples.append(sample)
        return samples

    def by_task(self, profile: Profile, samples: IntList) -> dict[int, IntList]:
        """These samples for each task that has any, in time order."""
        tasks: IntList = IntList([thread.task for thread in profile.threads])
        groups = [IntList() for _ in profile.task_names]
        index: I64
        for index in range(samples.count):
            group: IntList = groups[tasks.items[self.threads.items[samples.items[index]]]]
            group.append(samples.items[index])
        return {task: self.in_time_order(each) for task, each in enumerate(groups) if len(each)}

    def in_time_order(self, samples: IntList) -> IntList:
        """Nearly always they are already: only a late record, or a wait, is not."""
        index: I64
        for index in range(1, samples.count):
            if self.times.items[samples.items[index]] < self.times.items[samples.items[index - 1]]:
                order = sorted_order(WordList([self.times[sample] for sample in samples]))
                return samples.picked(order)
        return samples

    def select(
        self,
        samples: IntList,
        events: IntList,
        threads: IntList,
        leaves: IntList,
        cpus: IntList,
        first_time: U64,
        last_time: U64,
    ) -> IntList:
        """Those of `samples` that pass. The lists say what to keep; `cpus` starts with -1."""
        kept: IntList = IntList()
        index: I64
        for index in range(samples.count):
            sample: I32 = samples.items[index]
            if (
                events.items[self.events.items[sample]]
                and threads.items[self.threads.items[sample]]
                and leaves.items[self.leaves.items[sample]]
                and cpus.items[self.cpus.items[sample] + 1]
                and first_time <= self.times.items[sample] <= last_time
            ):
                kept.append(sample)
        return kept

    def with_stacks(self, stacks: IntList, leaves: IntList) -> SampleLog:
        """The same samples, with other stacks. The two logs share their other columns."""
        log: SampleLog = SampleLog(self.needs, self.edges)
        log.events, log.threads, log.stops = self.events, self.threads, self.stops
        log.stacks, log.cpus, log.leaves, log.ips = stacks, self.cpus, leaves, self.ips
        log.branch_starts, log.sources, log.targets = self.branch_starts, self.sources, self.targets
        log.source_frames, log.target_frames = self.source_frames, self.target_frames
        log.branch_flags, log.branch_counters = self.branch_flags, self.branch_counters
        log.raw_data, log.raw_starts = self.raw_data, self.raw_starts
        log.times, log.periods = self.times, self.periods
        return log

    def clipped(self, event: I32, first: U64, last: U64) -> SampleLog:
        """The same samples, with the waits of this event cut down to their part in a range."""
        log: SampleLog = self.with_stacks(self.stacks, self.leaves)
        log.times, log.periods = WordList(self.times.to_array()), WordList(self.periods.to_array())
        sample: I64
        for sample in range(self.events.count):
            if self.events.items[sample] == event:
                time: U64 = self.times.items[sample]
                start: U64 = max(time - self.periods.items[sample], first)
                end: U64 = min(time, last)
                if start < end:
                    log.times.items[sample], log.periods.items[sample] = end, end - start
                elif time == first:  # it ends as the range begins, and must not be selected
                    log.times.items[sample] = time - 1
        return log

    def totals_of(self, samples: IntList) -> Totals:
        totals: Totals = Totals()
        index: I64
        for index in range(samples.count):
            sample: I32 = samples.items[index]
            totals.add(
                self.events.items[sample],
                self.threads.items[sample],
                0,
                self.stops.items[sample],
                self.leaves.items[sample],
                self.stacks.items[sample],
                1,
                self.periods.items[sample],
            )
        return totals
