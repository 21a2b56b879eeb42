"""Growable columns of C integers.

Compiled code indexes `items` directly, with or without the GIL; other code indexes the list itself.
Growth moves the storage, so a list that one thread appends to must not be read by another.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator

import cython

if not cython.compiled:
    from reperf.base.types import I32, I64, U64, I32s, U64s

_ZEROS = memoryview(bytes(1 << 20))  # fresh zeros would cost a page fault for each page


def _grow(storage: array[int], capacity: I64) -> None:
    """Growing takes the GIL, so small lists double. Large ones decide our peak memory."""
    step: I64 = max(len(storage) // 4, min(len(storage), 1 << 16), 64)
    missing: I64 = max(capacity - len(storage), step)
    for size in range(missing * storage.itemsize, 0, -len(_ZEROS)):
        storage.frombytes(_ZEROS[:size])


class IntList:
    """Signed 32-bit values: ids, indexes and small counts."""

    def __init__(self, values: Iterable[int] = ()) -> None:
        self.storage = array("i", values)
        self.items: I32s = self.storage
        self.count = len(self.storage)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: I64) -> int:
        if index >= self.count:
            raise IndexError(index)
        return self.items[index]

    def __setitem__(self, index: I64, value: I32) -> None:
        self.items[index] = value

    def __iter__(self) -> Iterator[int]:
        return iter(self.to_array())

    def __reduce__(self) -> tuple[type[IntList], tuple[array[int]]]:
        return IntList, (self.to_array(),)

    def to_array(self) -> array[int]:
        """A copy of the values."""
        return self.storage[: self.count]

    def part(self, start: I64, end: I64) -> IntList:
        """A copy of these values."""
        return IntList(self.storage[start : min(end, self.count)])

    def picked(self, indexes: IntList, shift: I64 = 0) -> IntList:
        """The value at each of these indexes plus `shift`."""
        values: IntList = filled_ints(indexes.count, 0)
        index: I64
        for index in range(indexes.count):
            values.items[index] = self.items[indexes.items[index] + shift]
        return values

    def extend(self, other: IntList) -> None:
        start: I64 = self.count
        self.reserve(start + other.count)
        self.count += other.count
        if other.count:
            self.items[start : self.count] = other.items[: other.count]

    def append(self, value: I32) -> I64:
        """Returns the new value's index."""
        if self.count == len(self.items):
            self.reserve(self.count + 1)
        self.items[self.count] = value
        self.count += 1
        return self.count - 1

    def reserve(self, capacity: I64) -> I32:
        if capacity > len(self.items):
            with cython.gil:
                self.items = array("i")  # an array cannot grow while it is viewed
                try:
                    _grow(self.storage, capacity)
                finally:
                    self.items = self.storage
        return 0

    def resize(self, count: I64, filler: I32) -> I32:
        """Cuts the list to `count` values, or extends it with `filler`."""
        index: I64
        self.reserve(count)
        for index in range(self.count, count):
            self.items[index] = filler
        self.count = count
        return 0


class WordList:
    """Unsigned 64-bit values: addresses, times and weights."""

    def __init__(self, values: Iterable[int] = ()) -> None:
        self.storage = array("Q", values)
        self.items: U64s = self.storage
        self.count = len(self.storage)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: I64) -> int:
        if index >= self.count:
            raise IndexError(index)
        return self.items[index]

    def __setitem__(self, index: I64, value: U64) -> None:
        self.items[index] = value

    def __iter__(self) -> Iterator[int]:
        return iter(self.to_array())

    def __reduce__(self) -> tuple[type[WordList], tuple[array[int]]]:
        return WordList, (self.to_array(),)

    def to_array(self) -> array[int]:
        """A copy of the values."""
        return self.storage[: self.count]

    def part(self, start: I64, end: I64) -> WordList:
        """A copy of these values."""
        return WordList(self.storage[start : min(end, self.count)])

    def extend(self, other: WordList) -> None:
        start: I64 = self.count
        self.reserve(start + other.count)
        self.count += other.count
        if other.count:
            self.items[start : self.count] = other.items[: other.count]

    def append(self, value: U64) -> I64:
        """Returns the new value's index."""
        if self.count == len(self.items):
            self.reserve(self.count + 1)
        self.items[self.count] = value
        self.count += 1
        return self.count - 1

    def reserve(self, capacity: I64) -> I32:
        if capacity > len(self.items):
            with cython.gil:
                self.items = array("Q")  # an array cannot grow while it is viewed
                try:
                    _grow(self.storage, capacity)
                finally:
                    self.items = self.storage
        return 0

    def resize(self, count: I64, filler: U64) -> I32:
        """Cuts the list to `count` values, or extends it with `filler`."""
        index: I64
        self.reserve(count)
        for index in range(self.count, count):
            self.items[index] = filler
        self.count = count
        return 0

    def count_at_most(self, value: U64) -> I64:
        """In a sorted list, how many values are no greater than `value`."""
        low: I64 = 0
        size: I64 = self.count
        while size > 1:
            half: I64 = size >> 1
            if self.items[low + half] <= value:  # in this form, it compiles to no branch
                low += half
            size -= half
        return low + 1 if size and self.items[low] <= value else low


def filled_ints(count: I64, filler: I32) -> IntList:
    values: IntList = IntList()
    values.items = values.storage = array("i", [filler]) * count
    values.count = count
    return values


def filled_words(count: I64, filler: U64) -> WordList:
    values: WordList = WordList()
    values.items = values.storage = array("Q", [filler]) * count
    values.count = count
    return values
