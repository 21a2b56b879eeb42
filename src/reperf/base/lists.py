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

# An array cannot grow without the GIL. So compiled lists start as a copy of one of these views, and
# point it at memory of their own.
_NO_INTS = array("i")
_NO_WORDS = array("Q")


def _capacity_after(capacity: I64, wanted: I64) -> I64:
    """Small lists double. Large ones decide our peak memory."""
    return max(wanted, capacity + max(capacity >> 2, min(capacity, 1 << 16), 64))


class IntList:
    """Signed 32-bit values: ids, indexes and small counts."""

    def __init__(self, values: Iterable[int] | None = None) -> None:
        self.items: I32s = _NO_INTS if cython.compiled else array("i")
        self.count = 0
        if values is not None:
            given: I32s = array("i", values)
            self.allocate(len(given))
            self.count = len(given)
            self.items[:] = given

    def __dealloc__(self) -> None:
        if cython.compiled and len(self.items):
            free_block(self.items._data, 4 * len(self.items))  # noqa: F821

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
        if cython.compiled:
            values = array("i")
            values.frombytes(view_of(self.items._data, 4 * min(self.count, len(self.items))))  # noqa: F821
        else:
            values = self.items[: self.count]
        return values

    def part(self, start: I64, end: I64) -> IntList:
        """A copy of these values."""
        values: IntList = IntList()
        values.extend_with_part(self, start, end)
        return values

    def picked(self, indexes: IntList, shift: I64 = 0) -> IntList:
        """The value at each of these indexes plus `shift`."""
        values: IntList = filled_ints(indexes.count, 0)
        index: I64
        for index in range(indexes.count):
            values.items[index] = self.items[indexes.items[index] + shift]
        return values

    def extend(self, other: IntList) -> I32:
        return self.extend_with_part(other, 0, other.count)

    def extend_with_part(self, other: IntList, start: I64, end: I64) -> I32:
        count: I64 = min(end, other.count, len(other.items)) - start
        if count <= 0:
            return 0
        self.reserve(self.count + count)
        if cython.compiled:  # copying between views costs ten times as much
            target = cython.address(self.items[self.count])
            memcpy(target, cython.address(other.items[start]), 4 * count)  # noqa: F821
        else:
            self.items[self.count : self.count + count] = other.items[start : start + count]
        self.count += count
        return 0

    def append(self, value: I32) -> I64:
        """Returns the new value's index."""
        if self.count == len(self.items):
            self.reserve(self.count + 1)
        self.items[self.count] = value
        self.count += 1
        return self.count - 1

    def reserve(self, capacity: I64) -> I32:
        if capacity > len(self.items):
            self.allocate(_capacity_after(len(self.items), capacity))
        return 0

    def allocate(self, capacity: I64) -> I32:
        """Makes `items` that long, and no shorter than it was. The new ones are 0."""
        if cython.compiled:
            self.items._data = grown(self.items._data, len(self.items), capacity, 4)  # noqa: F821
            self.items.shape[0] = capacity
        else:
            self.items.frombytes(bytes(4 * (capacity - len(self.items))))
        return 0

    def release(self) -> I32:
        """Empties the list, and frees its memory."""
        self.count = 0
        if not cython.compiled:
            self.items = array("i")
        elif len(self.items):
            free_block(self.items._data, 4 * len(self.items))  # noqa: F821
            self.items.shape[0] = 0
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

    def __init__(self, values: Iterable[int] | None = None) -> None:
        self.items: U64s = _NO_WORDS if cython.compiled else array("Q")
        self.count = 0
        if values is not None:
            given: U64s = array("Q", values)
            self.allocate(len(given))
            self.count = len(given)
            self.items[:] = given

    def __dealloc__(self) -> None:
        if cython.compiled and len(self.items):
            free_block(self.items._data, 8 * len(self.items))  # noqa: F821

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
        if cython.compiled:
            values = array("Q")
            values.frombytes(view_of(self.items._data, 8 * min(self.count, len(self.items))))  # noqa: F821
        else:
            values = self.items[: self.count]
        return values

    def part(self, start: I64, end: I64) -> WordList:
        """A copy of these values."""
        values: WordList = WordList()
        values.extend_with_part(self, start, end)
        return values

    def picked(self, indexes: IntList, shift: I64 = 0) -> WordList:
        """The value at each of these indexes plus `shift`."""
        values: WordList = filled_words(indexes.count, 0)
        index: I64
        for index in range(indexes.count):
            values.items[index] = self.items[indexes.items[index] + shift]
        return values

    def extend(self, other: WordList) -> I32:
        return self.extend_with_part(other, 0, other.count)

    def extend_with_part(self, other: WordList, start: I64, end: I64) -> I32:
        count: I64 = min(end, other.count, len(other.items)) - start
        if count <= 0:
            return 0
        self.reserve(self.count + count)
        if cython.compiled:  # copying between views costs ten times as much
            target = cython.address(self.items[self.count])
            memcpy(target, cython.address(other.items[start]), 8 * count)  # noqa: F821
        else:
            self.items[self.count : self.count + count] = other.items[start : start + count]
        self.count += count
        return 0

    def append(self, value: U64) -> I64:
        """Returns the new value's index."""
        if self.count == len(self.items):
            self.reserve(self.count + 1)
        self.items[self.count] = value
        self.count += 1
        return self.count - 1

    def reserve(self, capacity: I64) -> I32:
        if capacity > len(self.items):
            self.allocate(_capacity_after(len(self.items), capacity))
        return 0

    def allocate(self, capacity: I64) -> I32:
        """Makes `items` that long, and no shorter than it was. The new ones are 0."""
        if cython.compiled:
            self.items._data = grown(self.items._data, len(self.items), capacity, 8)  # noqa: F821
            self.items.shape[0] = capacity
        else:
            self.items.frombytes(bytes(8 * (capacity - len(self.items))))
        return 0

    def release(self) -> I32:
        """Empties the list, and frees its memory."""
        self.count = 0
        if not cython.compiled:
            self.items = array("Q")
        elif len(self.items):
            free_block(self.items._data, 8 * len(self.items))  # noqa: F821
            self.items.shape[0] = 0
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
        return self.bisect(value, 0, self.count)

    def bisect(self, value: U64, low: I64, high: I64) -> I64:
        """Where the values above `value` start, in a part that is sorted."""
        size: I64 = high - low
        while size > 1:
            half: I64 = size >> 1
            if cython.compiled:  # both places where the next step may look
                prefetch_line(cython.address(self.items[low + (half >> 1)]))  # noqa: F821
                prefetch_line(cython.address(self.items[low + half + (half >> 1)]))  # noqa: F821
            if self.items[low + half] <= value:  # in this form, it compiles to no branch
                low += half
            size -= half
        return low + 1 if size and self.items[low] <= value else low


def filled_ints(count: I64, filler: I32) -> IntList:
    values: IntList = IntList()
    values.allocate(max(count, 0))
    values.count = 0 if filler else count
    values.resize(count, filler)
    return values


def filled_words(count: I64, filler: U64) -> WordList:
    values: WordList = WordList()
    values.allocate(max(count, 0))
    values.count = 0 if filler else count
    values.resize(count, filler)
    return values
