"""Checked reads from untrusted bytes, in either byte order. An error says where it happened."""

from __future__ import annotations

import sys

import cython

from reperf.base.types import Buffer
from reperf.errors import CorruptInput

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, I64, U32, U64, Bytes

SIGN_BIT = 0x8000_0000_0000_0000


def to_signed(value: U64, size: I32) -> I64:
    """Reads the low `size` bytes of `value` as two's complement."""
    sign: U64 = SIGN_BIT >> (64 - 8 * size)
    if value & sign:
        return -cython.cast(I64, ~value & (sign - 1)) - 1
    return value & (sign - 1)


class Cursor:
    """The `*_at` methods read anywhere, and threads may share them; the rest move `position`."""

    def __init__(self, source: Buffer, origin: str, big_endian: bool = False) -> None:
        self.data: Bytes = source
        self.source = source
        self.origin = origin
        self.big_endian = big_endian
        self.is_native = big_endian == (sys.byteorder == "big")
        self.position = 0

    def __len__(self) -> int:
        return len(self.data)

    def overrun(self, at: I64, size: I64) -> I32:
        with cython.gil:
            raise CorruptInput(f"{self.origin}+{at:#x}: {size} bytes run past the end")

    def prefetch(self, at: I64, size: I64) -> I32:
        """Starts these bytes on their way into the CPU's cache, without waiting for them."""
        position: I64
        if cython.compiled:
            for position in range(max(at, 0), min(at + size, len(self.data)), 64):
                prefetch_line(cython.address(self.data[position]))  # noqa: F821
        return 0

    @cython.boundscheck(False)  # the first line covers all the bytes
    def load(self, at: I64, size: I32) -> U64:
        if at < 0 or at > len(self.data) - size:
            self.overrun(at, size)
        word: U64 = 0
        if cython.compiled:  # gcc does not merge the loads of single bytes
            memcpy(cython.address(word), cython.address(self.data[at]), size)  # noqa: F821
            word = be64toh(word) >> 64 - 8 * size if self.big_endian else le64toh(word)  # noqa: F821
        else:
            word = int.from_bytes(self.data[at : at + size], "big" if self.big_endian else "little")
        return word

    def u16_at(self, at: I64) -> U32:
        return self.load(at, 2)

    def u32_at(self, at: I64) -> U32:
        return self.load(at, 4)

    def u64_at(self, at: I64) -> U64:
        return self.load(at, 8)

    def unsigned_at(self, at: I64, size: I32) -> U64:
        """An integer of up to eight bytes."""
        # A size that the C compiler knows takes one instruction.
        if size == 8:
            return self.load(at, 8)
        if size == 4:
            return self.load(at, 4)
        if size == 2:
            return self.load(at, 2)
        if size == 1:
            return self.load(at, 1)
        if at < 0 or not 0 <= size < 8 or at > len(self.data):
            self.overrun(at, size)
        return self.load(at, size) if size else 0

    def copy_words(self, at: I64, count: I64, words: WordList) -> I32:
        """Fills `words` with the `count` u64s at `at`."""
        index: I64
        if at < 0 or not 0 <= count <= (len(self.data) - at) >> 3:
            self.overrun(at, 8 * count)
        words.reserve(count)
        words.count = count
        if cython.compiled and count and self.is_native:
            memcpy(cython.address(words.items[0]), cython.address(self.data[at]), 8 * count)  # noqa: F821
            return 0
        for index in range(count):
            words.items[index] = self.load(at + 8 * index, 8)
        return 0

    def copy_ints(self, at: I64, count: I64, ints: IntList) -> I32:
        """Fills `ints` with the `count` signed 32-bit values at `at`."""
        index: I64
        if at < 0 or not 0 <= count <= (len(self.data) - at) >> 2:
            self.overrun(at, 4 * count)
        ints.reserve(count)
        ints.count = count
        if cython.compiled and count and self.is_native:
            memcpy(cython.address(ints.items[0]), cython.address(self.data[at]), 4 * count)  # noqa: F821
            return 0
        for index in range(count):
            ints.items[index] = to_signed(self.load(at + 4 * index, 4), 4)
        return 0

    def skip(self, size: U64) -> I64:
        """Returns the position before the move."""
        start: I64 = self.position
        if not 0 <= start <= len(self.data) or size > cython.cast(U64, len(self.data) - start):
            self.overrun(start, size)
        self.position += size
        return start

    def u8(self) -> I32:
        if not 0 <= self.position < len(self.data):
            self.overrun(self.position, 1)
        self.position += 1
        return self.data[self.position - 1]

    def read_unsigned(self, size: I32) -> U64:
        value: U64 = self.unsigned_at(self.position, size)
        self.position += size
        return value

    def read_signed(self, size: I32) -> I64:
        return to_signed(self.read_unsigned(size), size)

    def uleb(self) -> U64:
        """Bits past the 64th are dropped."""
        value: U64 = 0
        shift: I64 = 0
        while True:
            byte: U64 = self.u8()
            if shift < 64:
                value |= (byte & 0x7F) << shift & ALL_BITS
            if byte < 0x80:
                return value
            shift += 7

    def sleb(self) -> I64:
        start: I64 = self.position
        value: U64 = self.uleb()
        bits: I64 = 7 * (self.position - start)
        if bits < 64 and value >> (bits - 1):
            value |= ALL_BITS << bits & ALL_BITS
        return to_signed(value, 8)

    def skip_string(self) -> I64:
        """Moves past the next NUL, and returns the position before the move."""
        start: I64 = self.position
        while self.u8():
            pass
        return start

    def take(self, size: U64) -> bytes:
        start: I64 = self.skip(size)
        if cython.compiled and size:  # slicing would make a view first
            return cython.cast(cython.p_char, cython.address(self.data[start]))[:size]
        return bytes(self.source[start : self.position])

    def string(self) -> bytes:
        start: I64 = self.skip_string()
        return bytes(self.source[start : self.position - 1])


if not cython.compiled:  # the .pxd has these in a form that other modules can inline
    u16_at, u32_at, u64_at = Cursor.u16_at, Cursor.u32_at, Cursor.u64_at
