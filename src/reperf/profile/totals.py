"""Samples folded into one row for each distinct stack and context."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, WordList
    from reperf.base.prefetch import prefetch_int, prefetch_word
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.profile.sinks.batch import SampleBatch

LOOKAHEAD = 8


class Totals:
    """Row `r` stands for `samples[r]` samples, whose periods add up to `periods[r]`."""

    def __init__(self) -> None:
        self.events = IntList()
        self.threads = IntList()
        self.value_sets = IntList()  # indexes into the profile's
        self.stops = IntList()  # StopReason
        self.leaves = IntList()  # the sampled frame, which skid can keep off the top of the stack
        self.stacks = IntList()
        self.samples = WordList()
        self.periods = WordList()
        self.contexts = Interner()
        # Most stacks have one row, which needs no hash table.
        self.first_rows = IntList()  # by stack
        self.row_contexts = IntList()
        self.others = Interner()
        self.other_rows = IntList()
        self.thread_contexts = IntList()  # the latest of each thread

    def __len__(self) -> int:
        return self.samples.count

    def __reduce__(self) -> tuple[type[Totals], tuple[()], tuple[object, ...]]:
        keys = (self.events, self.threads, self.value_sets, self.stops, self.leaves, self.stacks)
        return Totals, (), (*keys, self.samples, self.periods)

    def __setstate__(self, columns: tuple[IntList | WordList, ...]) -> None:
        for event, thread, value_set, stop, leaf, stack, samples, period in zip(
            *columns, strict=True
        ):
            self.add(event, thread, value_set, stop, leaf, stack, samples, period)

    def add(
        self,
        event: I32,
        thread: I32,
        value_set: I32,
        stop: I32,
        leaf: I32,
        stack: I32,
        samples: U64,
        period: U64,
    ) -> I32:
        """Returns the row."""
        setting: U64 = cython.cast(U64, event) << 40 | cython.cast(U64, value_set) << 8 | stop
        context: I32 = self.context_of(thread, setting)
        row: I32 = self.row_of(context, leaf, stack)
        if row == self.samples.count:
            self.row_contexts.append(context)
            self.events.append(event)
            self.threads.append(thread)
            self.value_sets.append(value_set)
            self.stops.append(stop)
            self.leaves.append(leaf)
            self.stacks.append(stack)
            self.samples.append(0)
            self.periods.append(0)
        self.samples.items[row] += samples
        self.periods.items[row] = (self.periods.items[row] + period) & ALL_BITS
        return row

    def context_of(self, thread: I32, setting: U64) -> I32:
        if thread >= self.thread_contexts.count:
            self.thread_contexts.resize(thread + 1, -1)
        context: I32 = self.thread_contexts.items[thread]
        if context < 0 or self.contexts.keys.items[context] != setting:
            context = self.thread_contexts.items[thread] = self.contexts.intern(thread, setting)
        return context

    def row_of(self, context: I32, leaf: I32, stack: I32) -> I32:
        """A new one takes the next number."""
        if stack >= self.first_rows.count:
            self.first_rows.resize(stack + 1024, -1)
        row: I32 = self.first_rows.items[stack]
        if row < 0:
            self.first_rows.items[stack] = self.samples.count
            return self.samples.count
        if self.row_contexts.items[row] == context and self.leaves.items[row] == leaf:
            return row
        other: I32 = self.others.intern(context, cython.cast(U64, leaf) << 32 | stack)
        if other == self.other_rows.count:
            self.other_rows.append(self.samples.count)
        return self.other_rows.items[other]

    def prefetch(self, batch: SampleBatch, sample: I64) -> I32:
        """Starts the rows of the samples after this one on their way into the CPU's cache."""
        if sample + 2 * LOOKAHEAD < batch.count:
            prefetch_int(self.first_rows, batch.stacks.items[sample + 2 * LOOKAHEAD])
            stack: I32 = batch.stacks.items[sample + LOOKAHEAD]
            row: I32 = self.first_rows.items[stack] if stack < self.first_rows.count else 0
            prefetch_int(self.row_contexts, row)
            prefetch_int(self.leaves, row)
            prefetch_word(self.samples, row)
            prefetch_word(self.periods, row)
        return 0

    def add_sample(self, batch: SampleBatch, sample: I64, leaf: I32, stack: I32) -> I32:
        """A `leaf` and `stack` of 0 keep samples apart by their context alone."""
        return self.add(
            batch.events.items[sample],
            batch.threads.items[sample],
            batch.value_sets.items[sample],
            batch.stops.items[sample] if stack else 0,
            leaf,
            stack,
            1,
            batch.periods.items[sample],
        )

    def copy_event(self, source: I32, target: I32) -> None:
        """Counts the samples of one event under another as well."""
        row: I64
        for row in range(self.samples.count):
            if self.events.items[row] == source:
                self.add(
                    target,
                    self.threads.items[row],
                    self.value_sets.items[row],
                    self.stops.items[row],
                    self.leaves.items[row],
                    self.stacks.items[row],
                    self.samples.items[row],
                    self.periods.items[row],
                )
