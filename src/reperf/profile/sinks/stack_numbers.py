"""Gives each sample of a batch its stack's number in a trie.

Most of that work only reads the trie, so the workers do it side by side. The stacks that they did
not find are added afterwards, in order, so the numbers do not depend on the threads.
"""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.stacks import StackTable

LOOKAHEAD = 8
NO_SAMPLE = -1


class StackFinder:
    """Follows all the stacks of a batch at once, a depth at a time, so that cache misses overlap.

    Most samples share their outer frames with the one before. Such a sample joins only at the
    depth where it parts from that, with the stack that its *donor* has reached there.
    """

    def __init__(self) -> None:
        self.donors = IntList()  # by sample
        self.shared = IntList()  # by sample: the depth at which it joins
        self.next_joiners = IntList()  # by sample: another that joins at the same depth
        self.first_joiners = IntList()  # by depth
        # The samples that are being followed: each with its stack so far, and its next frame.
        self.samples = IntList()
        self.callers = IntList()
        self.frames = IntList()

    def find(self, batch: SampleBatch, table: StackTable) -> I32:
        """For the samples whose stack is still 0. A new stack gets its longest known part."""
        self.plan(batch)
        self.samples.count = 0
        self.samples.reserve(batch.count)
        self.callers.reserve(batch.count)
        self.frames.reserve(batch.count)
        depth: I32 = 0
        while self.samples.count or depth < self.first_joiners.count:
            if depth < self.first_joiners.count:
                self.join(batch, depth)
            self.step(batch, table)
            depth += 1
        return 0

    def plan(self, batch: SampleBatch) -> I32:
        """A sample's donor is the last before it that joins at a lesser depth."""
        self.donors.reserve(batch.count)
        self.shared.reserve(batch.count)
        self.next_joiners.reserve(batch.count)
        self.first_joiners.count = 0
        last: I32 = NO_SAMPLE
        sample: I32
        for sample in range(batch.count):
            if batch.stacks.items[sample]:
                continue
            shared: I32 = shared_depth(batch, last, sample) if last != NO_SAMPLE else 0
            donor: I32 = last
            while donor != NO_SAMPLE and self.shared.items[donor] >= shared:
                donor = self.donors.items[donor]
            if shared >= self.first_joiners.count:
                self.first_joiners.resize(shared + 1, NO_SAMPLE)
            self.donors.items[sample] = donor
            self.shared.items[sample] = shared
            self.next_joiners.items[sample] = self.first_joiners.items[shared]
            self.first_joiners.items[shared] = last = sample
            batch.unnumbered.items[sample] = depth_of(batch, sample)
        return 0

    def join(self, batch: SampleBatch, depth: I32) -> I32:
        sample: I32 = self.first_joiners.items[depth]
        while sample != NO_SAMPLE:
            donor: I32 = self.donors.items[sample]
            reached: I32 = 0
            if donor != NO_SAMPLE:
                reached = depth_of(batch, donor) - batch.unnumbered.items[donor]
                batch.stacks.items[sample] = batch.stacks.items[donor]
                batch.unnumbered.items[sample] -= reached
            if reached == depth:  # else the table lacks a frame that the two share
                self.go_on(batch, sample)
            sample = self.next_joiners.items[sample]
        return 0

    def go_on(self, batch: SampleBatch, sample: I32) -> I32:
        """Has the sample's next frame looked up, if it has one."""
        left: I32 = batch.unnumbered.items[sample]
        if left:
            index: I64 = self.samples.count
            entry: I64 = batch.stack_starts.items[sample] + left - 1
            self.samples.items[index] = sample
            self.callers.items[index] = batch.stacks.items[sample]
            self.frames.items[index] = batch.frames.items[entry]
            self.samples.count += 1
        return 0

    def step(self, batch: SampleBatch, table: StackTable) -> I32:
        count: I64 = self.samples.count
        table.find_all(self.callers, self.frames, count)
        self.samples.count = 0
        index: I64
        for index in range(count):
            if self.callers.items[index]:
                sample: I32 = self.samples.items[index]
                batch.stacks.items[sample] = self.callers.items[index]
                batch.unnumbered.items[sample] -= 1
                self.go_on(batch, sample)
        return 0


def depth_of(batch: SampleBatch, sample: I64) -> I32:
    return batch.stack_starts.items[sample + 1] - batch.stack_starts.items[sample]


def shared_depth(batch: SampleBatch, one: I64, other: I64) -> I32:
    """How many outer frames two samples have in common."""
    root: I64 = batch.stack_starts.items[one + 1] - 1
    other_root: I64 = batch.stack_starts.items[other + 1] - 1
    most: I64 = min(depth_of(batch, one), depth_of(batch, other))
    depth: I64 = 0
    while (
        depth < most and batch.frames.items[root - depth] == batch.frames.items[other_root - depth]
    ):
        depth += 1
    return depth


def add_new_stacks(batch: SampleBatch, table: StackTable) -> I32:
    """Completes `find`, once no frame has a local id. No other thread may read `table`."""
    sample: I64
    for sample in range(batch.count):
        later: I64 = min(sample + LOOKAHEAD, batch.count - 1)
        if batch.unnumbered.items[later]:
            outermost: I64 = batch.stack_starts.items[later] + batch.unnumbered.items[later] - 1
            table.prefetch(batch.stacks.items[later], batch.frames.items[outermost])
        if batch.unnumbered.items[sample]:
            leaf: I64 = batch.stack_starts.items[sample]
            outermost = leaf + batch.unnumbered.items[sample] - 1
            stack: I32 = batch.stacks.items[sample]
            batch.stacks.items[sample] = table.push_all(stack, batch.frames, outermost, leaf)
    return 0
