"""As much of the protocol buffer encoding as pprof's format needs."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.text_buffer import TextBuffer
    from reperf.base.types import I32, U64

VARINT, SIZED = 0, 2


class Message:
    """A message, or a packed list of numbers."""

    def __init__(self, data: TextBuffer | None = None) -> None:
        self.data = TextBuffer() if data is None else data

    def add_varint(self, value: U64) -> I32:
        while value >= 0x80:
            self.data.add_byte(value & 0x7F | 0x80)
            value >>= 7
        return self.data.add_byte(value)

    def add_number(self, field: I32, value: U64) -> I32:
        if value:
            self.add_varint(field << 3 | VARINT)
            self.add_varint(value)
        return 0

    def add_bytes(self, field: I32, value: bytes) -> I32:
        self.add_varint(field << 3 | SIZED)
        self.add_varint(len(value))
        return self.data.add_bytes(value)

    def take(self, field: I32, inner: Message) -> I32:
        """Adds `inner`, and leaves it empty for its next use."""
        self.add_varint(field << 3 | SIZED)
        self.add_varint(inner.data.size)
        self.data.add_part(inner.data, 0, inner.data.size)
        inner.data.size = 0
        return 0
