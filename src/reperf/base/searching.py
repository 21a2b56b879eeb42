"""Searches a long sorted list with two or three cache misses, where halving it takes a dozen."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.lists import WordList, filled_ints
    from reperf.base.types import I64, U64


class SearchTable:
    """Divides the range of the values into equal buckets. The list must not change afterwards."""

    def __init__(self, values: WordList) -> None:
        self.values = values
        self.lowest = values.items[0] if values.count else 0
        span: U64 = values.items[values.count - 1] - self.lowest if values.count else 0
        self.shift = 0
        while span >> self.shift > cython.cast(U64, values.count):
            self.shift += 1
        self.last_bucket = span >> self.shift
        self.firsts = filled_ints(self.last_bucket + 2, 0)  # where each bucket's values start
        index: I64
        for index in range(values.count):
            self.firsts.items[self.bucket_of(values.items[index]) + 1] += 1
        for index in range(1, self.firsts.count):
            self.firsts.items[index] += self.firsts.items[index - 1]

    def bucket_of(self, value: U64) -> I64:
        return min((value - self.lowest) >> self.shift, self.last_bucket)

    def count_at_most(self, value: U64) -> I64:
        """How many values are no greater than `value`."""
        if value < self.lowest:
            return 0
        bucket: I64 = self.bucket_of(value)
        return self.values.bisect(value, self.firsts.items[bucket], self.firsts.items[bucket + 1])
