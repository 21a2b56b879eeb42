"""A tracepoint's fields as the values that perf gives to a script."""

from __future__ import annotations

import cython

from reperf.text import decode_name
from reperf.tracepoints.event_format import MAX_FIELD_BYTES, EventFormat
from reperf.tracepoints.fields import Field, Storage

if not cython.compiled:
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.sinks.field_columns import FieldColumn

UNSIGNED, SIGNED, BOOLEAN, TEXT, BYTES = range(5)


def _kind_of(field: Field) -> int:
    if field.storage is not Storage.SCALAR:
        return TEXT if field.is_text else BYTES
    if field.type_name == "bool":
        return BOOLEAN
    return SIGNED if field.signed else UNSIGNED


class TracepointFields:
    def __init__(self, event: int, layout: EventFormat) -> None:
        fields = list(filter(None, map(layout.field, layout.field_names)))
        self.names = [field.name for field in fields]
        self.kinds = IntList(map(_kind_of, fields))
        self.columns = [FieldColumn({event: field}) for field in fields]
        pid = layout.field("common_pid")
        self.pids = FieldColumn({event: pid._replace(signed=False)} if pid else {})

    def pid(self, batch: SampleBatch, sample: I64) -> int:
        """-1 if it is missing."""
        if self.pids.find(batch, sample) < 0:
            return -1
        return self.pids.word(batch, sample)

    def values(self, batch: SampleBatch, sample: I64) -> list[object]:
        """As in perf, an array that is not text comes as its bytes. One that is missing is None."""
        values: list[object] = []
        room: I64 = MAX_FIELD_BYTES
        index: I64
        for index in range(self.kinds.count):
            column: FieldColumn = self.columns[index]
            at: I64 = column.find(batch, sample)
            if at >= 0:
                room -= column.size
            kind: I32 = self.kinds.items[index]
            if at < 0 or room < 0:
                values.append(None)
            elif kind == UNSIGNED:
                values.append(column.word(batch, sample))
            elif kind == SIGNED:
                values.append(column.number(batch, sample))
            elif kind == BOOLEAN:
                values.append(1 if column.word(batch, sample) else 0)
            else:
                content = batch.data.source[at : at + column.size]
                values.append(decode_name(bytes(content)) if kind == TEXT else bytearray(content))
        return values
