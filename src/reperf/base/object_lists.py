"""Loops over long lists of Python objects, such as a table's columns. Neighbours are often one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import cython

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, filled_ints
    from reperf.base.types import I32, I64

T = TypeVar("T")
U = TypeVar("U")

_NOTHING = object()


def picked(values: Sequence[T], indexes: IntList) -> list[T]:
    return [values[indexes.items[index]] for index in range(indexes.count)]


def mapped(function: Callable[[T], U], values: Iterable[T]) -> list[U]:
    """The function is called once for each run of the same object."""
    results = []
    last = _NOTHING
    for value in values:
        if value is not last:
            last, result = value, function(value)
        results.append(result)
    return results


def padded(texts: Iterable[str], width: I64) -> list[str]:
    """As `mapped`, without the cost of a call through Python."""
    results = []
    last = _NOTHING
    text: str
    for text in texts:
        if text is not last:
            last, result = text, text + " " * (width - len(text))
        results.append(result)
    return results


def distinct_rows(columns: Iterable[Sequence[Hashable]], count: I64) -> tuple[IntList, IntList]:
    """A number for each row, which equal rows share; and the first row that has each number."""
    numbers: IntList = filled_ints(count, 0)
    distinct: I64 = 1
    row: I64
    for column in columns:
        values: IntList = IntList()
        if distinct == 1:
            distinct, numbers = _numbered(column, values), values
        elif distinct < count and _numbered(column, values) > 1:
            pairs: Interner = Interner()
            for row in range(count):
                numbers.items[row] = pairs.intern(numbers.items[row], values.items[row])
            distinct = len(pairs)
    firsts: IntList = IntList()
    for row in range(count):
        if numbers.items[row] == firsts.count:
            firsts.append(row)
    return numbers, firsts


def _numbered(values: Iterable[Hashable], numbers: IntList) -> I32:
    """Appends a number for each, which equal values share. Returns how many differ."""
    known: dict[Hashable, int] = {}
    last = _NOTHING
    number: I32 = 0
    for value in values:
        if value is not last:
            last, number = value, known.setdefault(value, len(known))
        numbers.append(number)
    return len(known)
