"""Makes a `Record` of a kernel record that lies in the arena."""

from __future__ import annotations

import struct

import cython

from reperf.errors import CorruptInput
from reperf.perfdata.records import Record, SampleId, parse_body

if not cython.compiled:
    from reperf.base.cursor import Cursor, u16_at, u32_at
    from reperf.base.types import I32, I64
    from reperf.perfdata.layouts import SampleLayouts
    from reperf.perfdata.samples import SampleDecoder

# A tuple's own constructor runs Python code, which takes longer than the rest of the work.
_make_record, _make_sample_id = Record._make, SampleId._make


class RecordParser:
    def __init__(self, data: Cursor, layouts: SampleLayouts, order: str) -> None:
        self.data = data
        self.ids = SampleDecoder(data, layouts)
        self.order = order

    def for_copies(self, copies: bytearray) -> RecordParser:
        """One for records that were copied out of the arena."""
        data = Cursor(copies, self.data.origin, self.data.big_endian)
        return RecordParser(data, self.ids.layouts, self.order)

    def bytes_at(self, position: I64) -> bytes:
        self.data.position = position
        return self.data.take(u16_at(self.data, position + 6))

    def record_at(self, position: I64) -> Record:
        """It must not be a sample."""
        kind: I32 = u32_at(self.data, position)
        misc: I32 = u16_at(self.data, position + 4)
        data: bytes = self.bytes_at(position)
        ids: SampleDecoder = self.ids
        ids.read_sample_id(position)
        sample_id = _make_sample_id((ids.event, ids.pid, ids.tid, ids.time, ids.cpu))
        try:
            body = parse_body(kind, misc, data[8:], self.order)
        except struct.error:
            raise CorruptInput(
                f"{self.data.origin}: a record of type {kind} is too short"
            ) from None
        return _make_record((kind, misc, sample_id, body, data))
