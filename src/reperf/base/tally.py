"""Counts pairs of integers."""

from __future__ import annotations

from collections.abc import Iterator

import cython

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import WordList
    from reperf.base.types import I32, U64


class Tally:
    def __init__(self) -> None:
        self.pairs = Interner()
        self.counts = WordList()

    def __iter__(self) -> Iterator[tuple[int, int, int]]:
        return zip(self.pairs.owners, self.pairs.keys, self.counts, strict=True)

    def add(self, owner: I32, key: U64) -> I32:
        """Returns the number of the pair."""
        pair: I32 = self.pairs.intern(owner, key)
        if pair == self.counts.count:
            self.counts.append(0)
        self.counts.items[pair] += 1
        return pair
