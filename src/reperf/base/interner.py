"""A hash table that numbers distinct (owner, key) pairs in the order they are first seen."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, I64, U32, U64

GOLDEN_RATIO = 0x9E37_79B9_7F4A_7C15


def mix(key: U64) -> U32:
    """A 32-bit hash whose low bits depend on all of the key."""
    return ((key ^ (key >> 32)) * GOLDEN_RATIO & ALL_BITS) >> 32


class Interner:
    """Pair number `n` is `(owners[n], keys[n])`. Keep what belongs to it in lists alongside."""

    def __init__(self) -> None:
        self.owners = IntList()
        self.keys = WordList()
        self.slots = IntList()
        self.rehash(64)

    def __len__(self) -> int:
        return self.keys.count

    def __reduce__(self) -> tuple[type[Interner], tuple[()], tuple[IntList, WordList, I64]]:
        return Interner, (), (self.owners, self.keys, self.slots.count)

    def __setstate__(self, state: tuple[IntList, WordList, I64]) -> None:
        self.owners, self.keys, size = state
        self.rehash(size)

    def clear(self) -> I32:
        """Keeps its memory, since growing takes the GIL."""
        self.owners.count = self.keys.count = 0
        return self.rehash(64)

    def find(self, owner: I32, key: U64) -> I32:
        """The pair's number, or -1."""
        return self.slots.items[self.slot_of(owner, key)]

    def intern(self, owner: I32, key: U64) -> I32:
        """The pair's number. A new pair takes the next one."""
        slot: I64 = self.slot_of(owner, key)
        number: I32 = self.slots.items[slot]
        if number < 0:
            self.owners.append(owner)
            number = self.keys.append(key)
            self.slots.items[slot] = number
            if 2 * self.keys.count > self.slots.count:
                self.rehash(2 * self.slots.count)
        return number

    def home_of(self, owner: I32, key: U64) -> I64:
        mixed: U32 = mix((key + cython.cast(U64, owner) * GOLDEN_RATIO) & ALL_BITS)
        return mixed & (self.slots.count - 1)

    def slot_of(self, owner: I32, key: U64) -> I64:
        mask: I64 = self.slots.count - 1
        slot: I64 = self.home_of(owner, key)
        while True:
            number: I32 = self.slots.items[slot]
            if number < 0 or (
                self.keys.items[number] == key and self.owners.items[number] == owner
            ):
                return slot
            slot = (slot + 1) & mask

    def rehash(self, size: I64) -> I32:
        number: I64
        self.slots.count = 0
        self.slots.resize(size, -1)
        for number in range(self.keys.count):
            slot: I64 = self.home_of(self.owners.items[number], self.keys.items[number])
            while self.slots.items[slot] >= 0:
                slot = (slot + 1) & (size - 1)
            self.slots.items[slot] = number
        return 0
