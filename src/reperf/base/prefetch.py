"""Starts an item on its way into the CPU's cache. Any index is harmless.

A table that is larger than the cache is quick only if many of its misses overlap.
"""

import cython

if not cython.compiled:  # the .pxd has these in a form that other modules can inline
    from reperf.base.lists import IntList, WordList

    def prefetch_int(values: IntList, index: int) -> None:
        """The interpreter is too slow to gain from it."""

    def prefetch_word(values: WordList, index: int) -> None:
        """The interpreter is too slow to gain from it."""
