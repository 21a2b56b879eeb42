"""Makes a `Record` of a kernel record that lies in the arena."""

from __future__ import annotations

import struct

import cython

from reperf.errors import CorruptInput
from reperf.perfdata.constants import RecordType
from reperf.perfdata.records import Record, SampleId, parse_body

if not cython.compiled:
    from reperf.base.cursor import Cursor, to_signed, u16_at, u32_at
    from reperf.base.types import I32, I64
    from reperf.perfdata.layouts import SampleLayouts
    from reperf.perfdata.samples import SampleDecoder

MMAP, MMAP2, COMM = int(RecordType.MMAP), int(RecordType.MMAP2), int(RecordType.COMM)
FORK, EXIT = int(RecordType.FORK), int(RecordType.EXIT)
_PID_AT, _TID_AT, _TASK_TID_AT = 8, 12, 16  # a fork or an exit has the parent's pid in between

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

    def owner_of(self, position: I64) -> SampleDecoder:
        """A decoder with the `pid` and `tid` that a whole record is about."""
        kind: I32 = u32_at(self.data, position)
        if kind in (MMAP, MMAP2, COMM, FORK, EXIT):
            tid_at: I64 = _TASK_TID_AT if kind in (FORK, EXIT) else _TID_AT
            self.ids.pid = to_signed(u32_at(self.data, position + _PID_AT), 4)
            self.ids.tid = to_signed(u32_at(self.data, position + tid_at), 4)
        else:
            self.ids.read_sample_id(position)
        return self.ids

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
