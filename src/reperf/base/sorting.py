"""A stable sort of 64-bit keys: by merging if they come in few sorted runs, and else by digits."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.lists import IntList, WordList, filled_ints
    from reperf.base.types import I32, I64, U64

MANY = 1 << 15  # keys, whose merging takes longer than getting the GIL back
DIGIT_BITS = 11


def sorted_order(keys: WordList) -> IntList:
    """The indexes of `keys`, smallest key first."""
    order: IntList = filled_ints(keys.count, 0)
    run_starts: IntList = IntList()
    varying: U64 = 0  # the bits in which some keys differ
    index: I64
    for index in range(keys.count):
        order.items[index] = index
        varying |= keys.items[index] ^ keys.items[0]
        if index == 0 or keys.items[index] < keys.items[index - 1]:
            run_starts.append(index)
    spare: IntList = filled_ints(keys.count if run_starts.count > 1 else 0, 0)
    digits: I32 = (int(varying).bit_length() + DIGIT_BITS - 1) // DIGIT_BITS
    # A pass for one digit costs about as much as one that halves the runs.
    if keys.count >> DIGIT_BITS and run_starts.count >> digits > 1:
        digit: I32
        for digit in range(digits):
            sort_by_digit(keys, order, spare, digit * DIGIT_BITS)
            order, spare = spare, order
        return order
    while run_starts.count > 1:
        if keys.count < MANY:
            merge_pairs(keys, order, spare, run_starts)
        else:
            with cython.nogil:
                merge_pairs(keys, order, spare, run_starts)
        order, spare = spare, order
    return order


def sort_by_digit(keys: WordList, source: IntList, target: IntList, shift: I32) -> I32:
    mask: U64 = (1 << DIGIT_BITS) - 1
    starts: IntList = filled_ints(mask + 2, 0)
    index: I64
    for index in range(keys.count):
        starts.items[((keys.items[index] >> shift) & mask) + 1] += 1
    for index in range(1, starts.count):
        starts.items[index] += starts.items[index - 1]
    for index in range(keys.count):
        digit: I64 = (keys.items[source.items[index]] >> shift) & mask
        target.items[starts.items[digit]] = source.items[index]
        starts.items[digit] += 1
    return 0


def merge_pairs(keys: WordList, source: IntList, target: IntList, run_starts: IntList) -> I32:
    """Halves the number of runs."""
    runs: I64 = run_starts.count
    run_starts.resize(runs + 2, keys.count)
    pair: I64
    for pair in range((runs + 1) >> 1):
        start: I64 = run_starts.items[2 * pair]
        middle: I64 = run_starts.items[2 * pair + 1]
        merge_runs(keys, source, target, start, middle, run_starts.items[2 * pair + 2])
        run_starts.items[pair] = start
    run_starts.count = (runs + 1) >> 1
    return 0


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
