"""The namespace, type or function that each such entry of one unit lies in."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.lists import filled_words
    from reperf.base.types import I32, U64
    from reperf.dwarf.info.abbreviations import INLINED
    from reperf.dwarf.info.entries import Entry


class Nesting:
    """Entries that follow one another in one parent are kept as a run."""

    def __init__(self) -> None:
        self.starts = filled_words(1, 0)
        self.parents = filled_words(1, 0)

    def add(self, walker: Entry) -> I32:
        """Takes the next entry of a walk over the whole unit. Nobody else may `claim` one."""
        if walker.role != INLINED:
            if walker.owner != self.parents.items[self.parents.count - 1]:
                self.starts.append(walker.offset)
                self.parents.append(walker.owner)
            walker.claim(walker.offset)
        return 0

    def parent(self, offset: U64) -> U64:
        """0 at the top of the unit."""
        return self.parents.items[self.starts.count_at_most(offset) - 1]
