"""The count, sum, extremes and spread of durations, for each of many rows."""

from __future__ import annotations

from array import array
from math import sqrt

import cython

from reperf.tuples import NamedTuple

if not cython.compiled:
    from reperf.base.lists import WordList
    from reperf.base.types import ALL_BITS, I32, I64, U64

COUNT, TOTAL, LEAST, MOST, WORDS = range(5)


class Statistics(NamedTuple):
    """In nanoseconds."""

    samples: int = 0
    total: int = 0
    least: int = 0
    most: int = 0
    mean: float = 0
    spread: float = 0  # the standard error of the mean, in percent of it: perf's "stddev"


class Durations:
    def __init__(self) -> None:
        self.words = WordList()
        self.storage = array("d")
        self.moments = self.storage  # each row's mean, and its sum of squared deviations

    def add(self, row: I64, duration: U64) -> I32:
        """Returns whether it is longer than all before it, and than 0."""
        at: I64 = row * WORDS
        if at >= self.words.count:
            self.grow(2 * row + 16)
        count: U64 = self.words.items[at + COUNT] + 1
        self.words.items[at + COUNT] = count
        self.words.items[at + TOTAL] = (self.words.items[at + TOTAL] + duration) & ALL_BITS
        if count == 1 or duration < self.words.items[at + LEAST]:
            self.words.items[at + LEAST] = duration
        # Welford's method, which does not lose a small spread among large values.
        deviation: cython.double = duration - self.moments[2 * row]
        self.moments[2 * row] += deviation / count
        self.moments[2 * row + 1] += deviation * (duration - self.moments[2 * row])
        if duration <= self.words.items[at + MOST]:
            return False
        self.words.items[at + MOST] = duration
        return True

    def grow(self, rows: I64) -> I32:
        self.words.resize(rows * WORDS, 0)
        with cython.gil:
            self.storage = self.storage + array("d", bytes(8 * (2 * rows - len(self.storage))))
            self.moments = self.storage
        return 0

    def of(self, row: I64) -> Statistics:
        if row * WORDS >= self.words.count:
            return Statistics()
        count, total, least, most = [self.words[row * WORDS + word] for word in range(WORDS)]
        mean, squares = self.moments[2 * row], self.moments[2 * row + 1]
        error = sqrt(max(squares, 0) / (count - 1) / count) if count > 1 else 0
        return Statistics(count, total, least, most, mean, 100 * error / mean if mean else 0)
