"""A stable sort of 64-bit keys that is quick on input made of sorted runs."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.lists import IntList, WordList, filled_ints
    from reperf.base.types import I32, I64


def sorted_order(keys: WordList) -> IntList:
    """The indexes of `keys`, smallest key first."""
    order: IntList = filled_ints(keys.count, 0)
    run_starts: IntList = IntList()
    index: I64
    for index in range(keys.count):
        order.items[index] = index
        if index == 0 or keys.items[index] < keys.items[index - 1]:
            run_starts.append(index)
    spare: IntList = filled_ints(keys.count if run_starts.count > 1 else 0, 0)
    while run_starts.count > 1:
        runs: I64 = run_starts.count
        run_starts.resize(runs + 2, keys.count)
        for index in range(0, runs, 2):
            start: I64 = run_starts.items[index]
            middle: I64 = run_starts.items[index + 1]
            merge_runs(keys, order, spare, start, middle, run_starts.items[index + 2])
            run_starts.items[index >> 1] = start
        run_starts.count = (runs + 1) >> 1
        order, spare = spare, order
    return order


def merge_runs(
    keys: WordList, source: IntList, target: IntList, start: I64, middle: I64, end: I64
) -> I32:
    left: I64 = start
    right: I64 = middle
    index: I64
    for index in range(start, end):
        if right == end or (
            left < middle and keys.items[source.items[left]] <= keys.items[source.items[right]]
        ):
            target.items[index] = source.items[left]
            left += 1
        else:
            target.items[index] = source.items[right]
            right += 1
    return 0
