"""What each function costs in each recording of a merged profile, with all that it calls."""

from __future__ import annotations

from array import array
from collections.abc import Collection, Sequence

import cython

from reperf.profile.calls import Call
from reperf.profile.event_choice import recorded_parts
from reperf.profile.model import Profile
from reperf.report.comparison.interrupts import interrupted_stacks
from reperf.tuples import NamedTuple

if not cython.compiled:
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64, U64
    from reperf.profile.call_stacks import CallStacks
    from reperf.profile.stacks import StackTable
    from reperf.profile.totals import Totals


class Cost(NamedTuple):
    """Of one function, on one side of a comparison."""

    periods: list[float]  # in each recording
    own: float  # the mean period of the samples that fell in it
    squares: float  # the mean sum of its samples' squared periods
    depth_sum: float  # of period times depth, over all recordings
    interrupted: float  # the part of the mean that interrupts took from the program

    @property
    def mean(self) -> float:
        return sum(self.periods) / len(self.periods)


class FunctionSums:
    """A function is a call of `level_calls`. The number after the last stands for all samples."""

    def __init__(
        self, profile: Profile, event: int, level_calls: IntList, calls: Sequence[Call]
    ) -> None:
        events = recorded_parts(profile.events, event)
        self.table = StackTable()
        self.rows = Totals()  # with recordings for threads, and calls for leaves
        self.whole = len(calls)
        self.width = len(calls) + 1
        stacks: CallStacks = CallStacks(profile, level_calls, IntList(), self.table)
        totals: Totals = profile.totals
        starts: IntList = profile.names.level_starts
        kept: IntList = IntList([each in events for each in range(len(profile.events))])
        numbers, self.recordings = _recordings_of_threads(profile, events)
        recordings: IntList = numbers
        self.row_squares = _zeros(totals.samples.count)
        row: I64
        for row in range(totals.samples.count):
            if kept.items[totals.events.items[row]]:
                leaf: I32 = level_calls.items[starts.items[totals.leaves.items[row] + 1] - 1]
                node: I32 = stacks.node_of(totals.stacks.items[row], 0, 0)
                recording: I32 = recordings.items[totals.threads.items[row]]
                samples: U64 = totals.samples.items[row]
                period: U64 = totals.periods.items[row]
                ours: I32 = self.rows.add(0, recording, 0, 0, leaf, node, samples, period)
                # The samples of one row are taken to have equal periods.
                self.row_squares[ours] += 1.0 * period * period / (samples or 1)

        self.depths = IntList([0])
        for row in range(1, self.table.count):
            self.depths.append(self.depths.items[self.table.caller(row)] + 1)
        self.is_interrupted = interrupted_stacks(self.table, calls, profile.events[event])
        self.stamp = 0
        self.stamps = IntList([0] * self.width)
        self.is_taken_out = IntList([0] * self.rows.samples.count)
        self.periods = _zeros(self.width * self.recordings)
        self.own_periods = _zeros(self.width)
        self.squares = _zeros(self.width)
        self.depth_sums = _zeros(self.width)
        self.interrupted = _zeros(self.width)
        for row in range(self.rows.samples.count):
            self.count_row(row, 1)

    def samples(self) -> int:
        return sum(self.rows.samples)

    def cost(self, call: I64) -> Cost:
        return Cost(
            [self.periods[call * self.recordings + each] for each in range(self.recordings)],
            self.own_periods[call] / self.recordings,
            max(self.squares[call], 0) / self.recordings,
            self.depth_sums[call],
            self.interrupted[call] / self.recordings,
        )

    def take_out(self, call: I32) -> None:
        """Goes on without the samples whose stacks hold this function."""
        holds: IntList = IntList([0])
        node: I64
        row: I64
        for node in range(1, self.table.count):
            holds.append(self.table.frame(node) == call or holds.items[self.table.caller(node)])
        for row in range(self.rows.samples.count):
            if self.is_taken_out.items[row]:
                continue
            if holds.items[self.rows.stacks.items[row]] or self.rows.leaves.items[row] == call:
                self.is_taken_out.items[row] = 1
                self.count_row(row, -1)

    def count_row(self, row: I64, sign: float) -> I32:
        node: I32 = self.rows.stacks.items[row]
        leaf: I32 = self.rows.leaves.items[row]
        self.stamp += 1
        self.own_periods[leaf] += sign * self.rows.periods.items[row]
        self.count_call(row, self.whole, 0, sign)
        while node:
            self.count_call(row, self.table.frame(node), self.depths.items[node], sign)
            node = self.table.caller(node)
        # Skid can keep the sampled function off its stack.
        return self.count_call(row, leaf, self.depths.items[self.rows.stacks.items[row]], sign)

    def count_call(self, row: I64, call: I64, depth: I32, sign: float) -> I32:
        if self.stamps.items[call] != self.stamp:  # recursion counts once
            self.stamps.items[call] = self.stamp
            period: float = sign * self.rows.periods.items[row]
            self.periods[call * self.recordings + self.rows.threads.items[row]] += period
            self.squares[call] += sign * self.row_squares[row]
            self.depth_sums[call] += period * depth
            if self.is_interrupted.items[self.rows.stacks.items[row]]:
                self.interrupted[call] += period
        return 0


def _zeros(count: int) -> array[float]:
    return array("d", bytes(8 * max(count, 1)))


def _recordings_of_threads(profile: Profile, events: Collection[int]) -> tuple[IntList, int]:
    """Numbers the recordings that sampled these events. The others say nothing about them."""
    numbers: IntList = IntList()
    count = 0
    for recording in profile.merged:
        numbers.resize(numbers.count + recording.thread_count, count)
        count += not recording.sampled_events.isdisjoint(events)
    numbers.resize(len(profile.threads), 0)
    return numbers, max(count, 1)
