"""Output text, built without the GIL from numbers and from pieces that were formatted once."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, I64, U8, U64, U8s

SPACE, ZERO, LETTER_A = b" 0a"
MOST_DIGITS = 20  # of 64 bits
SHORT = 32  # a buffer has this many bytes to spare, so that a short text is copied as one block


class TextBuffer:
    def __init__(self) -> None:
        self.storage = bytearray(SHORT)
        self.items: U8s = self.storage
        self.size = 0

    def __len__(self) -> int:
        return self.size

    def view(self) -> memoryview:
        """The text so far. Release the view before adding more."""
        return memoryview(self.storage)[: self.size]

    def extend(self, size: I64) -> I64:
        """Makes room for `size` more bytes, and returns where they start."""
        self.size += size
        if self.size + SHORT > len(self.items):
            self.grow()
        return self.size - size

    def grow(self) -> I32:
        with cython.gil:
            self.items = bytearray()  # a bytearray cannot grow while it is viewed
            try:
                self.storage += bytes(self.size + self.size // 4 + SHORT - len(self.storage))
            finally:
                self.items = self.storage
        return 0

    def add_byte(self, byte: U8) -> I32:
        start: I64 = self.extend(1)
        self.items[start] = byte
        return 0

    def add_hex(self, value: U64, width: I32) -> I32:
        """Right-aligned in `width` columns, with no prefix."""
        digits: I32 = 1
        while digits < 16 and value >> 4 * digits:
            digits += 1
        start: I64 = self.extend(max(digits, width))
        index: I64
        for index in range(start, self.size - digits):
            self.items[index] = SPACE
        for index in range(self.size - 1, self.size - digits - 1, -1):
            digit: I32 = value & 15
            self.items[index] = digit + (ZERO if digit < 10 else LETTER_A - 10)
            value >>= 4
        return 0

    @cython.boundscheck(False)  # `extend` has made room for all that it writes
    def add_decimal(self, value: U64, width: I32, padding: U8) -> I32:
        """Right-aligned in `width` columns."""
        digits: I32 = 1
        power: U64 = 10
        while digits < MOST_DIGITS and value >= power:
            digits += 1
            power *= 10
        start: I64 = self.extend(max(digits, width))
        end: I64 = self.size
        index: I64
        for index in range(start, end - digits):
            self.items[index] = padding
        for index in range(end - 1, end - digits - 1, -1):
            rest: U64 = value // 10
            self.items[index] = ZERO + value - 10 * rest
            value = rest
        return 0

    def add_text(self, table: TextTable, text: I32) -> I32:
        self.place(self.extend(table.size_of(text)), table, text)
        return 0

    def add_pairs(
        self, heads: TextTable, numbers: IntList, first: I64, tails: TextTable, endings: IntList
    ) -> I32:
        """Adds the heads that `numbers` has from `first` on, each followed by one of `endings`."""
        index: I64
        size: I64 = 0
        for index in range(endings.count):
            size += heads.size_of(numbers.items[first + index]) + tails.size_of(
                endings.items[index]
            )
        at: I64 = self.extend(size)
        for index in range(endings.count):
            at = self.place(at, heads, numbers.items[first + index])
            at = self.place(at, tails, endings.items[index])
        return 0

    @cython.boundscheck(False)  # `size_of` has found the text, and `extend` has made room for it
    def place(self, at: I64, table: TextTable, text: I32) -> I64:
        """Returns where it ends."""
        first: I64 = table.starts.items[text]
        size: I64 = cython.cast(I64, table.starts.items[text + 1]) - first
        if cython.compiled:  # copying between views costs ten times as much
            target = cython.address(self.items[at])
            if size <= 32:  # SHORT, spelled out for the C compiler
                memcpy(target, cython.address(table.texts.items[first]), 32)  # noqa: F821
            else:
                memcpy(target, cython.address(table.texts.items[first]), size)  # noqa: F821
        else:
            self.items[at : at + size] = table.texts.items[first : first + size]
        return at + size

    def add_part(self, source: TextBuffer, start: I64, size: I64) -> I32:
        """Adds a copy of some of the text that `source` has so far. That may be this buffer."""
        is_there: cython.bint = 0 <= start <= start + size <= source.size
        at: I64 = self.extend(size)
        if cython.compiled and is_there:
            memcpy(cython.address(self.items[at]), cython.address(source.items[start]), size)  # noqa: F821
        else:
            self.items[at : at + size] = source.items[start : start + size]
        return 0

    def prefetch(self, start: I64, size: I64) -> I32:
        """Starts some of the text on its way into the CPU's cache."""
        end: I64 = min(start + size, self.size)
        position: I64
        if cython.compiled:
            for position in range(start, end, 64):
                prefetch_line(cython.address(self.items[position]))  # noqa: F821
        return 0

    def add_bytes(self, text: bytes) -> I32:
        start: I64 = self.extend(len(text))
        if cython.compiled:  # assigning to a slice costs ten times as much
            memcpy(cython.address(self.items[start]), cython.cast(cython.p_char, text), len(text))  # noqa: F821
        else:
            self.storage[start : self.size] = text
        return 0


class TextTable:
    """Numbered pieces of text. It must not grow while another thread copies from it."""

    def __init__(self) -> None:
        self.texts = TextBuffer()
        self.starts = WordList([0])

    def __len__(self) -> int:
        return self.starts.count - 1

    @cython.boundscheck(False)  # the first line covers both
    def size_of(self, text: I32) -> I64:
        if not 0 <= text < self.starts.count - 1:
            self.refuse(text)
        return self.starts.items[text + 1] - self.starts.items[text]

    def refuse(self, text: I32) -> I32:
        with cython.gil:
            raise IndexError(text)

    def add(self, text: bytes) -> I32:
        """Returns its number."""
        self.texts.add_bytes(text)
        return self.starts.append(self.texts.size) - 1
