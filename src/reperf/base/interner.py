"""A hash table that numbers distinct (owner, key) pairs in the order they are first seen."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, I64, U32, U64

GOLDEN_RATIO = 0x9E37_79B9_7F4A_7C15
EMPTY: I32 = cython.declare(cython.const[I32], -1)


def mix(key: U64) -> U32:
    """A 32-bit hash whose low bits depend on all of the key."""
    return ((key ^ (key >> 32)) * GOLDEN_RATIO & ALL_BITS) >> 32


def hash_of(owner: I32, key: U64) -> I32:
    """Never negative."""
    return mix((key + cython.cast(U64, owner) * GOLDEN_RATIO) & ALL_BITS) >> 1


class Interner:
    """Pair number `n` is `(owners[n], keys[n])`. Keep what belongs to it in lists alongside.

    A slot has a pair's number in the bits that choose a slot, and more of the pair's hash above
    those. So a search seldom reads another pair than its own.
    """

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
        """It keeps its memory."""
        self.owners.count = self.keys.count = 0
        return self.rehash(64)

    def find(self, owner: I32, key: U64) -> I32:
        """The pair's number, or -1."""
        return self.number_in(self.slot_of(owner, key))

    def intern(self, owner: I32, key: U64) -> I32:
        """The pair's number. A new pair takes the next one."""
        slot: I64 = self.slot_of(owner, key)
        number: I32 = self.number_in(slot)
        if number < 0:
            self.owners.append(owner)
            number = self.keys.append(key)
            self.slots.items[slot] = self.tag_of(hash_of(owner, key)) | number
            if 2 * self.keys.count > self.slots.count:
                self.rehash(2 * self.slots.count)
        return number

    def tag_of(self, bits: I32) -> I32:
        return bits & -self.slots.count

    def number_in(self, slot: I64) -> I32:
        bits: I32 = self.slots.items[slot]
        return bits if bits == EMPTY else bits & (self.slots.count - 1)

    def slot_of(self, owner: I32, key: U64) -> I64:
        mask: I64 = self.slots.count - 1
        hashed: I32 = hash_of(owner, key)
        slot: I64 = hashed & mask
        while True:
            bits: I32 = self.slots.items[slot]
            if bits == EMPTY or (
                self.tag_of(bits) == self.tag_of(hashed)
                and self.keys.items[bits & mask] == key
                and self.owners.items[bits & mask] == owner
            ):
                return slot
            slot = (slot + 1) & mask

    def rehash(self, size: I64) -> I32:
        number: I64
        self.slots.count = 0
        self.slots.resize(size, EMPTY)
        for number in range(self.keys.count):
            hashed: I32 = hash_of(self.owners.items[number], self.keys.items[number])
            slot: I64 = hashed & (size - 1)
            while self.slots.items[slot] != EMPTY:
                slot = (slot + 1) & (size - 1)
            self.slots.items[slot] = self.tag_of(hashed) | number
        return 0
