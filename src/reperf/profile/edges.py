"""An edge is a branch from one frame to another, whichever process took it, as one integer."""

from __future__ import annotations

import cython

from reperf.perfdata.fields import branch_flags

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, LOW_HALF, U64

NO_SOURCE, NO_TARGET, CROSSES_2M = 1 << 4, 1 << 5, 1 << 6  # no type has these bits


def with_placement(kind: U64, source: U64, target: U64) -> U64:
    """Adds what depends on where the code was loaded, so that an edge's addresses speak for all."""
    kind |= (0 if source else NO_SOURCE) | (0 if target else NO_TARGET)
    return kind | CROSSES_2M if (source ^ target) >> 21 else kind


def key_of(target_frame: I32, kind: U64) -> U64:
    return kind << 32 | target_frame & LOW_HALF


class EdgeTable:
    def __init__(self) -> None:
        self.numbers = Interner()
        self.source_frames = self.numbers.owners
        self.target_frames = IntList()
        self.kinds = WordList()  # type and placement, and PREDICTED if predictions are recorded
        self.sources = WordList()  # the addresses at which it was first seen
        self.targets = WordList()

    def __len__(self) -> int:
        return self.kinds.count

    def clear(self) -> None:
        self.numbers.clear()
        self.target_frames.count = self.kinds.count = self.sources.count = self.targets.count = 0

    def find(self, source_frame: I32, target_frame: I32, kind: U64) -> I32:
        """The edge, or -1."""
        return self.numbers.find(source_frame, key_of(target_frame, kind))

    def intern(
        self, source_frame: I32, target_frame: I32, kind: U64, source: U64, target: U64
    ) -> I32:
        edge: I32 = self.numbers.intern(source_frame, key_of(target_frame, kind))
        if edge == self.kinds.count:
            self.target_frames.append(target_frame)
            self.kinds.append(kind)
            self.sources.append(source)
            self.targets.append(target)
        return edge

    def traits(self, edge: I32) -> list[str]:
        return branch_flags.traits(self.kinds[edge], self.sources[edge], self.targets[edge])
