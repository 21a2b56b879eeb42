"""Inflates a zstd stream into the arena.

Python's module takes the GIL for every 32 KiB, so it cannot work beside the main thread. The
compiled build calls the module's C library directly, where it can reach that.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import cython

from reperf.errors import CorruptInput
from reperf.optional import ZSTD
from reperf.perfdata.stream.libzstd import Libzstd

if not cython.compiled:
    from reperf.base.types import I64, Bytes, U8s

_STEP = 32 << 10  # the module's first block: more would have to be joined


class ZstdStream:
    """Its next input is the bytes of `packed` from `taken` up to `end`."""

    def __init__(self, name: str, memory: memoryview) -> None:
        self.name = name
        self.memory = memory
        self.target: U8s = memory
        self.module: Any = ZSTD.require(f"{name} is compressed: reading it")
        self.decompressor = self.module.ZstdDecompressor()
        self.stream_address = 0
        if cython.compiled:
            with suppress(*Libzstd.UNAVAILABLE):
                self.library = Libzstd(self.module)
                self.function_address = self.library.decompress_address
                self.stream_address = self.library.stream_address
        self.holds_bytes = False  # that it has taken in, but had no room for
        self.use(b"")

    def use(self, packed: bytes) -> None:
        self.packed: Bytes = packed or b"\0"  # the library needs an address
        self.taken = self.end = 0

    def has_more(self) -> cython.bint:
        return self.holds_bytes or self.taken < self.end

    def inflate(self, position: I64, end: I64) -> I64:
        """Returns how much of that part of the arena it fills. After an error it is of no use."""
        if self.stream_address:
            return self.inflate_by_library(position, end)
        with cython.gil:
            return self.inflate_by_module(self.memory[position:end])

    def inflate_by_library(self, position: I64, end: I64) -> I64:
        size: I64 = 0
        if cython.compiled:
            if not (0 <= position < end <= len(self.target) and self.end <= len(self.packed)):
                raise IndexError
            target = ZstdBuffer(cython.address(self.target[position]), end - position, 0)  # noqa: F821
            packed = ZstdBuffer(cython.address(self.packed[0]), self.end, self.taken)  # noqa: F821
            outcome: I64 = cython.cast(Decompress, self.function_address)(  # noqa: F821
                cython.cast(cython.p_void, self.stream_address),
                cython.address(target),
                cython.address(packed),
            )
            if outcome < 0:
                with cython.gil:
                    self.fail(self.library.error_name(outcome))
            size, self.taken = target.position, packed.position
        self.holds_bytes = size == end - position
        return size

    def inflate_by_module(self, room: memoryview) -> int:
        if self.decompressor.eof:
            self.decompressor = self.module.ZstdDecompressor()
        stream, packed, size = self.decompressor, bytes(self.packed[self.taken : self.end]), 0
        try:
            while size < len(room) and not stream.eof and (packed or not stream.needs_input):
                piece = stream.decompress(packed, min(len(room) - size, _STEP))
                room[size : size + len(piece)] = piece
                packed, size = b"", size + len(piece)
        except self.module.ZstdError as error:
            self.fail(str(error).rpartition(": ")[2])
        self.taken = self.end - len(stream.unused_data)
        self.holds_bytes = not (stream.needs_input or stream.eof)
        return size

    def fail(self, cause: str) -> None:
        raise CorruptInput(f"{self.name}: damaged compressed record: {cause}") from None
