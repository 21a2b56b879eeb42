"""A profile's totals in a flame graph's terms.

They are `Totals` whose threads are groups, whose stacks are nodes of the graph's trie, and whose
value sets are spans: runs of slices of time, over which the period is spread evenly.
"""

from __future__ import annotations

import cython

from reperf.profile.model import Profile
from reperf.tuples import NamedTuple
from reperf.unwind.outcome import FrameFlag

if not cython.compiled:
    from reperf.base.lists import IntList, filled_ints
    from reperf.base.types import I32, I64
    from reperf.profile.call_stacks import CallStacks
    from reperf.profile.totals import Totals

GUESSED = int(FrameFlag.GUESSED)
SLICE_BITS = 12


class Numbering(NamedTuple):
    events: IntList  # -1 leaves one out
    groups: IntList  # for each thread
    roots: IntList  # for each thread, the node that its stacks go under
    leaves: IntList  # for each frame that was sampled


class RowFolder:
    def __init__(self, profile: Profile, stacks: CallStacks, numbering: Numbering) -> None:
        self.profile = profile
        self.stacks = stacks
        self.events, self.groups, self.roots, self.leaves = numbering
        self.nodes = IntList()  # for each row of the profile
        totals: Totals = profile.totals
        row: I64
        for row in range(totals.samples.count):
            node: I32 = -1
            if self.events.items[totals.events.items[row]] >= 0:
                thread: I32 = totals.threads.items[row]
                node = self.node_of(thread, totals.stacks.items[row], totals.stops.items[row])
            self.nodes.append(node)

    def node_of(self, thread: I32, stack: I32, stop: I32) -> I32:
        return self.stacks.node_of(stack, stop, self.roots.items[thread])

    def fold(self, slices: IntList, events: IntList, rows: Totals) -> Totals:
        """Adds to `rows`. `slices` goes by value set, and `events` is as in a numbering."""
        totals: Totals = self.profile.totals
        row: I64
        for row in range(totals.samples.count):
            if events.items[totals.events.items[row]] >= 0:
                rows.add(
                    events.items[totals.events.items[row]],
                    self.groups.items[totals.threads.items[row]],
                    slices.items[totals.value_sets.items[row]],
                    0,
                    self.leaves.items[totals.leaves.items[row]],
                    self.nodes.items[row],
                    totals.samples.items[row],
                    totals.periods.items[row],
                )
        return rows

    def guessed_nodes(self) -> IntList:
        """Those that some stack reached by a guess."""
        totals: Totals = self.profile.totals
        marks: IntList = IntList()
        row: I64
        _level: I64
        if not self.profile.frames.has_flag(GUESSED):
            return marks
        marks.resize(self.stacks.projection.table.count, 0)
        starts: IntList = self.stacks.projection.level_starts
        # The node that each stack was last walked from. The same pair would mark the same callers.
        seen_at: IntList = filled_ints(self.stacks.projection.source.count, -1)
        for row in range(totals.samples.count):
            node: I32 = self.nodes.items[row]
            stack: I32 = totals.stacks.items[row] if node >= 0 else 0
            while stack and seen_at.items[stack] != node:
                seen_at.items[stack] = node
                frame: I32 = self.stacks.projection.source.frame(stack)
                for _level in range(starts.items[frame], starts.items[frame + 1]):
                    marks.items[node] |= self.stacks.frames.flags_of(frame) & GUESSED
                    node = self.stacks.projection.table.caller(node)
                stack = self.stacks.projection.source.caller(stack)
        return IntList([index for index, mark in enumerate(marks) if mark])


def span_number(first: I32, count: I32) -> I32:
    """That of a single slice is the slice's own."""
    return first | (count - 1) << SLICE_BITS


def span_columns(rows: Totals) -> tuple[IntList, IntList]:
    """Each row's first slice, and how many more it covers."""
    firsts: IntList = IntList()
    extras: IntList = IntList()
    row: I64
    for row in range(rows.samples.count):
        firsts.append(rows.value_sets.items[row] & ((1 << SLICE_BITS) - 1))
        extras.append(rows.value_sets.items[row] >> SLICE_BITS)
    return firsts, extras
