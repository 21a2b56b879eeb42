"""Reaches the items of a Python list without the GIL.

Cast the result to the item's class, and use it at once. Meanwhile the list must keep the item,
and must not grow.
"""

from __future__ import annotations

from collections.abc import Sequence

import cython

if not cython.compiled:
    from reperf.base.types import I32, I64


def refuse(index: I64) -> I32:
    with cython.gil:
        raise IndexError(index)


if not cython.compiled:  # the .pxd has these in a form that other modules can inline

    def borrowed(items: Sequence[object], index: int) -> object:
        return items[index]

    def borrow(item: object) -> object:
        """For an attribute that is set without the GIL."""
        return item

    size_of_list = len
