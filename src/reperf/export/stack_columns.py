"""Stacks laid out as Arrow lays out a column of lists."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64
    from reperf.profile.call_stacks import CallStacks
    from reperf.profile.sinks.sample_log import SampleLog

_CALLS_IN_A_RUN = 1 << 21


def stack_columns(
    stacks: CallStacks, log: SampleLog, samples: IntList, first: I64, end: I64
) -> tuple[IntList, IntList, IntList]:
    """For a run of `samples` from `first` on: where each one's calls start, the calls, and
    whether any was guessed. The run stops before `end` once it is large enough.
    """
    starts: IntList = IntList([0])
    calls: IntList = IntList()
    guessed: IntList = IntList()
    limit: I64 = _CALLS_IN_A_RUN
    index: I64 = first
    while index < end and calls.count < limit:
        stack: I32 = log.stacks.items[samples.items[index]]
        stacks.projection.table.list_frames(stacks.node_of(stack, 0, 0), calls)
        starts.append(calls.count)
        guessed.append(stacks.has_guess(stack))
        index += 1
    return starts, calls, guessed
