"""Reads a file's code a few bytes at a time, without the GIL and without holding it in memory."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

import cython

from reperf.errors import ReperfError
from reperf.files import open_regular
from reperf.objects.identity import ProcessLife
from reperf.unwind.arch import FrameShape, Instruction
from reperf.unwind.x86.jumps import LONGEST_TAIL

if not cython.compiled:
    from reperf.base.lists import WordList
    from reperf.base.types import ALL_BITS, I32, I64, U64

UNREADABLE = 0x100  # in place of a byte
WINDOW_SIZE = 256
LARGEST_WINDOW = LONGEST_TAIL + WINDOW_SIZE
WINDOW_LEAD = 64  # how much of a window lies before the byte that was asked for
_OPEN_FILE_LIMIT = 8
_COMPARED_SIZE = 4096


class CodeSource(Protocol):
    """An ELF file, a jitdump file or a process's memory."""

    @property
    def path(self) -> str: ...

    @property
    def size(self) -> int: ...

    def read(self, offset: int, size: int) -> bytes: ...


def as_numbers(instructions: Sequence[Instruction]) -> tuple[WordList, WordList]:
    """Their values and masks, as `CodeReader.ends_with` takes them."""
    values = WordList([int.from_bytes(each.value, "big") for each in instructions])
    return values, WordList([int.from_bytes(each.mask, "big") for each in instructions])


class CodeReaders:
    """Those of one thread, of which only a few have their file open at a time."""

    def __init__(self) -> None:
        # While recording: the frame at an address in a process, if its code shows that.
        self.running_shape: Callable[[ProcessLife, int, bool], FrameShape | None] | None = None
        self.round_number = 0  # its answers hold until this changes
        self._readers: dict[CodeSource | None, CodeReader] = {}
        self._open: deque[CodeReader] = deque()

    def of(self, binary: CodeSource | None) -> CodeReader:
        if binary not in self._readers:
            self._readers[binary] = CodeReader(binary, self._open)
        return self._readers[binary]


class CodeReader:
    """Serves one thread. `open_readers` is that thread's list of the readers with a file open."""

    def __init__(self, binary: CodeSource | None, open_readers: deque[CodeReader]) -> None:
        self.descriptor = -1
        self.binary = binary
        self.open_readers = open_readers
        self.file_size = binary.size if binary else 0
        self.can_be_opened = binary is not None
        self.window = bytearray(LARGEST_WINDOW)
        self.start = self.size = 0

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)
            self.descriptor = -1

    def forget(self) -> None:
        """For code that may have changed since it was read."""
        self.size = 0

    def byte(self, offset: U64) -> I32:
        """The byte at a file offset, or UNREADABLE."""
        if not self.start <= offset < self.start + self.size:
            if offset >= self.file_size:
                return UNREADABLE
            self.load(offset - WINDOW_LEAD if offset > WINDOW_LEAD else 0, WINDOW_SIZE)
            if offset >= self.start + self.size:
                return UNREADABLE
        return self.window[offset - self.start]

    def has_any(self, start: U64, end: U64, values: WordList, masks: WordList) -> cython.bint:
        """Whether these bytes hold one of some sequences. A value's lowest byte comes last.

        There are at most LONGEST_TAIL of them. What follows them is read too, as it is needed next.
        """
        if start < self.start or end > self.start + self.size:
            self.load(start, end - start + WINDOW_SIZE)
        sequence: I64
        index: U64
        for sequence in range(values.count):
            tail: U64 = 0
            value: U64 = values.items[sequence]
            mask: U64 = masks.items[sequence]
            for index in range(start - self.start, min(end - self.start, self.size)):
                tail = ((tail << 8) & ALL_BITS) | self.window[index]
                if tail & mask == value:
                    return True
        return False

    def ends_with(self, last: U64, values: WordList, masks: WordList) -> cython.bint:
        """Whether one of some sequences, as in `has_any`, ends with the byte at this offset."""
        tail: U64 = 0
        index: I64
        for index in range(8):
            byte: U64 = self.byte((last - index) & ALL_BITS) & 0xFF
            tail |= byte << (8 * index)
        for index in range(values.count):
            if tail & masks.items[index] == values.items[index]:
                return True
        return False

    def load(self, start: U64, size: U64) -> I32:
        self.start = start
        if cython.compiled and self.descriptor >= 0 and size <= LARGEST_WINDOW:
            self.size = max(pread(self.descriptor, cython.address(self.window[0]), size, start), 0)  # noqa: F821
            return 0
        with cython.gil:
            self.load_slowly(size)
        return 0

    def load_slowly(self, size: int) -> None:
        data = self.read(self.start, size)
        self.size = len(data)
        memoryview(self.window)[: self.size] = data

    def read(self, offset: int, size: int) -> bytes:
        """Fewer bytes where the file ends, and none if it cannot be read."""
        if self.binary is None or not 0 <= offset < self.file_size:
            return b""
        if self.descriptor < 0 and self.can_be_opened:
            self.can_be_opened = self.open(self.binary)
        try:
            if self.descriptor >= 0:
                return os.pread(self.descriptor, size, offset)
            return self.binary.read(offset, min(size, self.file_size - offset))
        except (OSError, ReperfError):
            return b""

    def open(self, binary: CodeSource) -> bool:
        """`ElfFile.read` opens its file anew each time, so it serves only where this fails.

        That is so for a binary that is not the whole file at its path, such as the vdso.
        """
        with suppress(OSError, ReperfError), open_regular(binary.path) as file:
            head = binary.read(0, min(_COMPARED_SIZE, binary.size))
            if os.fstat(file.fileno()).st_size == binary.size and file.read(len(head)) == head:
                if len(self.open_readers) >= _OPEN_FILE_LIMIT:
                    self.open_readers.popleft().close()
                self.descriptor = os.dup(file.fileno())
                self.open_readers.append(self)
                return True
        return False
