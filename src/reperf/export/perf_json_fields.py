"""A tracepoint's fields, as further members of a sample in `data convert --to-json`."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import lru_cache

import cython

from reperf.text import decode_name, printable
from reperf.tracepoints.event_format import MAX_FIELD_BYTES, EventFormat
from reperf.tracepoints.fields import Field, Storage, TracedKernel

if not cython.compiled:
    from reperf.base.cursor import Cursor, to_signed
    from reperf.base.text_buffer import TextBuffer
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.sinks.field_columns import FieldColumn

NUMBER, BOOLEAN, TEXT, ARRAY = range(4)
ZERO, MINUS, QUOTE = b'0-"'


@lru_cache(maxsize=1024)  # most are the names of a few threads
def _quoted(content: bytes) -> bytes:
    return json.dumps(printable(decode_name(content))).encode()


class Member:
    def __init__(self, key: str, event: int, field: Field, kernel: TracedKernel) -> None:
        self.key = f", {json.dumps(key)}: ".encode()
        self.column = FieldColumn({event: field})
        if field.storage is Storage.SCALAR:
            number = field.narrowed(kernel)
            self.kind = BOOLEAN if field.type_name == "bool" else NUMBER
            self.skipped = number.offset - field.offset
            self.size, self.is_signed = number.size, number.signed
        else:
            self.kind = TEXT if field.is_text else ARRAY
            size = field.element_size(kernel) or 1
            self.size = size if size in (2, 4, 8) else 1
            self.is_signed = field.signed and self.size > 1

    def add(self, out: TextBuffer, data: Cursor, at: I64) -> I32:
        """The column has just found the field at this position."""
        out.add_bytes(self.key)
        if self.kind == TEXT:
            return out.add_bytes(_quoted(bytes(data.source[at : at + self.column.size])))
        if self.kind == ARRAY:
            out.add_bytes(b"[")
            index: I64
            for index in range(self.column.size // self.size):
                out.add_bytes(b", " if index else b"")
                self.add_number(out, data, at + index * self.size)
            return out.add_bytes(b"]")
        # As in perf, a number is a string: it may be too large for a reader's numbers.
        out.add_byte(QUOTE)
        self.add_number(out, data, at + self.skipped)
        return out.add_byte(QUOTE)

    def add_number(self, out: TextBuffer, data: Cursor, at: I64) -> I32:
        value: U64 = data.unsigned_at(at, self.size)
        if self.kind == BOOLEAN:
            value = 1 if value else 0
        elif self.is_signed and value >> (8 * self.size - 1):
            out.add_byte(MINUS)
            value = -cython.cast(U64, to_signed(value, self.size)) & ALL_BITS
        return out.add_decimal(value, 0, ZERO)


class JsonFields:
    def __init__(self, event: int, layout: EventFormat, other_keys: Iterable[str]) -> None:
        self.members: list[Member] = []
        taken = set(other_keys)
        for field in layout.own_fields:
            key = field.name
            while key in taken:  # perf writes it twice, and a reader then loses one of its values
                key = f"field_{key}"
            taken.add(key)
            self.members.append(Member(key, event, field, layout.kernel))

    def add(self, out: TextBuffer, batch: SampleBatch, sample: I64) -> I32:
        """A field that lies past the end of the record is left out."""
        room: I64 = MAX_FIELD_BYTES
        member: Member
        for member in self.members:
            at: I64 = member.column.find(batch, sample)
            if at >= 0:
                room -= member.column.size
                if room >= 0:
                    member.add(out, batch.data, at)
        return 0
