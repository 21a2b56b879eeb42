"""A frame is an offset in an object, as one integer. It outlives ASLR, fork and dlclose."""

from __future__ import annotations

import cython

from reperf.unwind.outcome import FrameFlag

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.types import I32, U64

FLAG_BITS = len(FrameFlag)
RETURN = int(FrameFlag.RETURN)


class FrameTable:
    def __init__(self, numbers: Interner | None = None) -> None:
        self.numbers = Interner() if numbers is None else numbers

    def __len__(self) -> int:
        return self.numbers.keys.count

    def __reduce__(self) -> tuple[type[FrameTable], tuple[Interner]]:
        return FrameTable, (self.numbers,)

    def clear(self) -> None:
        self.numbers.clear()

    def intern(self, owner: I32, offset: U64, flags: I32) -> I32:
        return self.numbers.intern(owner << FLAG_BITS | flags, offset)

    def find(self, owner: I32, offset: U64, flags: I32) -> I32:
        """The frame, or -1."""
        return self.numbers.find(owner << FLAG_BITS | flags, offset)

    def object_of(self, frame: I32) -> I32:
        return self.numbers.owners.items[frame] >> FLAG_BITS

    def objects_from(self, first: I32) -> set[int]:
        """Those of this frame and all later ones."""
        frame: I32
        owners = set()
        for frame in range(first, self.numbers.keys.count):
            owners.add(self.object_of(frame))
        return owners

    def has_flag(self, flag: I32) -> bool:
        """Whether any frame has it."""
        frame: I32
        flags: I32 = 0
        for frame in range(self.numbers.keys.count):
            flags |= self.flags_of(frame)
        return flags & flag != 0

    def flags_of(self, frame: I32) -> I32:
        """Its FrameFlag bits."""
        return self.numbers.owners.items[frame] & ((1 << FLAG_BITS) - 1)

    def offset_of(self, frame: I32) -> U64:
        """The offset to show."""
        return self.numbers.keys.items[frame]

    def code_offset_of(self, frame: I32) -> U64:
        """The offset to look up: a return address may lie in the next line, or function."""
        offset: U64 = self.numbers.keys.items[frame]
        return offset - 1 if offset and self.flags_of(frame) & RETURN else offset
