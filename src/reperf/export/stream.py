"""Output that is built in a reused buffer, and the long lists of numbers in JSON files."""

from __future__ import annotations

import json
from typing import BinaryIO

import cython

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.text_buffer import TextBuffer
    from reperf.base.types import I32, I64, U64

CHUNK_SIZE = 1 << 20
COMMA, POINT, ZERO = b",.0"
_ENCODER = json.JSONEncoder(separators=(",", ":"))


def _json(value: object) -> bytes:
    return _ENCODER.encode(value).encode()


class Stream:
    """Add to `text`, call `spill` now and then, and `flush` at the end."""

    def __init__(self, output: BinaryIO) -> None:
        self.text = TextBuffer()
        self.output = output

    def spill(self) -> I32:
        return self.flush() if self.text.size >= CHUNK_SIZE else 0

    def flush(self) -> I32:
        with self.text.view() as view:
            self.output.write(view)
        self.text.size = 0
        return 0

    def add(self, text: bytes) -> None:
        self.text.add_bytes(text)
        self.spill()

    def open_object(self, members: dict[str, object]) -> None:
        """Starts a JSON object with these members, of which there is at least one."""
        self.add(_json(members).removesuffix(b"}"))

    def add_member(self, key: bytes, value: object) -> None:
        self.add(b',"%s":%s' % (key, _json(value)))

    def add_indexes(
        self, key: bytes, values: IntList, shift: I32 = 0, absent: bytes = b"null"
    ) -> None:
        """A further member: the values plus `shift`, with `absent` for one that is below 0."""
        index: I64
        self.text.add_bytes(b',"%s":[' % key)
        for index in range(values.count):
            if index:
                self.text.add_byte(COMMA)
            if values.items[index] + shift < 0:
                self.text.add_bytes(absent)
            else:
                self.text.add_decimal(values.items[index] + shift, 0, ZERO)
            self.spill()
        self.text.add_bytes(b"]")

    def add_repeated(self, key: bytes, value: bytes, count: I64) -> None:
        self.add(b',"%s":[%s]' % (key, ((b"," + value) * count)[1:]))

    def add_amounts(self, key: bytes, values: WordList, in_milliseconds: cython.bint) -> None:
        """With `in_milliseconds`, the values are nanoseconds. No digit is lost."""
        index: I64
        self.text.add_bytes(b',"%s":[' % key)
        start: I64 = 0  # of the last value's text, with its comma
        for index in range(values.count):
            end: I64 = self.text.size
            if index > 1 and end and values.items[index] == values.items[index - 1]:
                self.text.add_part(self.text, start, end - start)  # a clock's periods are all alike
            else:
                if index:
                    self.text.add_byte(COMMA)
                self.add_amount(values.items[index], in_milliseconds)
            start = end
            self.spill()
        self.text.add_bytes(b"]")

    def add_amount(self, value: U64, in_milliseconds: cython.bint) -> I32:
        if in_milliseconds:
            return self.add_milliseconds(value)
        return self.text.add_decimal(value, 0, ZERO)

    def add_milliseconds(self, nanoseconds: U64) -> I32:
        self.text.add_decimal(nanoseconds // 1_000_000, 0, ZERO)
        fraction: U64 = nanoseconds % 1_000_000
        digits: I32 = 6
        if fraction:
            while fraction % 10 == 0:
                fraction //= 10
                digits -= 1
            self.text.add_byte(POINT)
            self.text.add_decimal(fraction, digits, ZERO)
        return 0
