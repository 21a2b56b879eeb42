"""Checked reads from untrusted bytes, in either byte order. An error says where it happened."""

from __future__ import annotations

import cython

from reperf.errors import CorruptInput
from reperf.native.types import Buffer

if not cython.compiled:
    from reperf.native.lists import WordList
    from reperf.native.types import I32, I64, U32, U64, Bytes

ALL_BITS = 0xFFFF_FFFF_FFFF_FFFF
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

    def u16_at(self, at: I64) -> U32:
        if at < 0 or at > len(self.data) - 2:
            self.overrun(at, 2)
        if self.big_endian:
            return self.data[at] << 8 | self.data[at + 1]
        return self.data[at + 1] << 8 | self.data[at]

    @cython.boundscheck(False)  # the first line covers all four bytes
    def u32_at(self, at: I64) -> U32:
        if at < 0 or at > len(self.data) - 4:
            self.overrun(at, 4)
        first: U32 = self.data[at]
        second: U32 = self.data[at + 1]
        third: U32 = self.data[at + 2]
        fourth: U32 = self.data[at + 3]
        if self.big_endian:
            return first << 24 | second << 16 | third << 8 | fourth
        return fourth << 24 | third << 16 | second << 8 | first

    @cython.boundscheck(False)  # the first line covers all eight bytes
    def u64_at(self, at: I64) -> U64:
        if at < 0 or at > len(self.data) - 8:
            self.overrun(at, 8)
        if self.big_endian:
            return cython.cast(U64, self.u32_at(at)) << 32 | self.u32_at(at + 4)
        # Spelled out, so that the C compiler makes one load of it.
        return (
            cython.cast(U64, self.data[at])
            | cython.cast(U64, self.data[at + 1]) << 8
            | cython.cast(U64, self.data[at + 2]) << 16
            | cython.cast(U64, self.data[at + 3]) << 24
            | cython.cast(U64, self.data[at + 4]) << 32
            | cython.cast(U64, self.data[at + 5]) << 40
            | cython.cast(U64, self.data[at + 6]) << 48
            | cython.cast(U64, self.data[at + 7]) << 56
        )

    def gather(self, at: I64, stride: I64, count: I64, words: WordList) -> I32:
        """Appends to `words` the u64 at `at`, and those at each `stride` after it."""
        first: I64 = words.count
        index: I64
        words.reserve(first + count)
        for index in range(count):
            words.items[first + index] = self.u64_at(at + stride * index)
        words.count += count
        return 0

    def unsigned_at(self, at: I64, size: I32) -> U64:
        """An integer of up to eight bytes."""
        if size == 8:
            return self.u64_at(at)
        if size == 4:
            return self.u32_at(at)
        if at < 0 or not 0 <= size < 8 or at > len(self.data) - size:
            self.overrun(at, size)
        value: U64 = 0
        index: I32
        for index in range(size):
            value = value << 8 | self.data[at + (index if self.big_endian else size - 1 - index)]
        return value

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
        return bytes(self.source[start : self.position])

    def string(self) -> bytes:
        start: I64 = self.skip_string()
        return bytes(self.source[start : self.position - 1])
