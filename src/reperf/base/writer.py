"""Checked writes to a block of memory, in this machine's byte order."""

from __future__ import annotations

import struct

import cython

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, I64, U16, U64, U8s


class Writer:
    def __init__(self, memory: memoryview) -> None:
        self.memory: U8s = memory
        self.position = 0

    def check(self, start: I64, size: I64) -> I32:
        if start < 0 or not 0 <= size <= len(self.memory) - start:
            with cython.gil:
                raise IndexError(start + size)
        return 0

    def advance(self, size: I64) -> I64:
        """Returns the position before the move."""
        self.check(self.position, size)
        self.position += size
        return self.position - size

    def move(self, start: I64, size: I64) -> I32:
        """Appends bytes of the same block, which may overlap their new place."""
        self.check(start, size)
        at: I64 = self.advance(size)
        if at == start or not size:
            return 0
        if cython.compiled:
            memmove(cython.address(self.memory[at]), cython.address(self.memory[start]), size)  # noqa: F821
        else:
            self.memory[at : at + size] = self.memory[start : start + size]
        return 0

    def add_word(self, word: U64) -> I32:
        at: I64 = self.advance(8)
        if cython.compiled:
            memcpy(cython.address(self.memory[at]), cython.address(word), 8)  # noqa: F821
        else:
            struct.pack_into("=Q", self.memory, at, word)
        return 0

    def add_words(self, words: WordList) -> I32:
        size: I64 = 8 * min(words.count, len(words.items))
        at: I64 = self.advance(size)
        if not cython.compiled:
            self.memory[at : at + size] = words.to_array().tobytes()
        elif size:
            memcpy(cython.address(self.memory[at]), cython.address(words.items[0]), size)  # noqa: F821
        return 0

    def add_ints(self, ints: IntList) -> I32:
        size: I64 = 4 * min(ints.count, len(ints.items))
        at: I64 = self.advance(size)
        if not cython.compiled:
            self.memory[at : at + size] = ints.to_array().tobytes()
        elif size:
            memcpy(cython.address(self.memory[at]), cython.address(ints.items[0]), size)  # noqa: F821
        return 0

    def set_u16(self, at: I64, value: U16) -> I32:
        self.check(at, 2)
        if cython.compiled:
            memcpy(cython.address(self.memory[at]), cython.address(value), 2)  # noqa: F821
        else:
            struct.pack_into("=H", self.memory, at, value)
        return 0
