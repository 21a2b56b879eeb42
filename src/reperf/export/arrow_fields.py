"""A tracepoint's fields as an Arrow column of structs."""

from importlib import import_module
from typing import Any

from reperf.base.lists import IntList, WordList
from reperf.profile.sinks.batch import SampleBatch
from reperf.profile.sinks.field_columns import FieldColumn
from reperf.text import printable
from reperf.tracepoints.event_format import MAX_FIELD_BYTES, EventFormat
from reperf.tracepoints.fields import Field, Storage


def arrow_array(arrow: Any, column: IntList | WordList) -> Any:
    kind = arrow.int32() if isinstance(column, IntList) else arrow.uint64()
    return arrow.Array.from_buffers(kind, len(column), [None, arrow.py_buffer(column.to_array())])


class FieldStructs:
    """Makes the column for one run of samples at a time.

    All runs must have one type, which depends on the values, so `survey` sees each run first.
    """

    def __init__(self, arrow: Any, event: int, layout: EventFormat) -> None:
        self._arrow = arrow
        self._compute = import_module("pyarrow.compute")
        self._event = event
        self._kernel = layout.kernel
        self._fields = list(filter(None, map(layout.field, layout.field_names)))
        self._present: set[Field] = set()
        self._unsigned: set[Field] = set()  # too large for int64, as a kernel pointer is

    def survey(self, samples: SampleBatch) -> None:
        room = MAX_FIELD_BYTES * len(samples)
        for place, field in enumerate(self._fields):
            column, present = self._read(field, samples)
            room -= sum(map(len, column.strings.items))
            if room < 0:
                del self._fields[place:]
                return
            if present.true_count:
                self._present.add(field)
            if field not in self._unsigned and self._exceeds_int64(field, column):
                self._unsigned.add(field)

    @property
    def is_empty(self) -> bool:
        """Whether no row has a field."""
        return self._present.isdisjoint(self._fields)

    def structs(self, samples: SampleBatch) -> Any:
        """It is null in other events' rows."""
        arrow, compute = self._arrow, self._compute
        members, has_any = {}, False
        for field in filter(self._present.__contains__, self._fields):
            column, present = self._read(field, samples)
            has_any = compute.or_(present, has_any)
            words = compute.if_else(present, arrow_array(arrow, column.values), None)
            if field.storage is not Storage.SCALAR:
                members[field.name] = self._objects(field, column.strings.items).take(words)
            elif field.type_name == "bool":
                members[field.name] = words.cast("bool")
            else:
                members[field.name] = words.view(self._integer_type(field))
        names = list(map(printable, members))
        return arrow.StructArray.from_arrays(members.values(), names, mask=compute.invert(has_any))

    def _read(self, field: Field, samples: SampleBatch) -> tuple[FieldColumn, Any]:
        """Its values, and which samples have it."""
        column = FieldColumn({self._event: field})
        column.fill(samples)
        return column, arrow_array(self._arrow, column.present).cast("bool")

    def _exceeds_int64(self, field: Field, column: FieldColumn) -> bool:
        if field.signed or field.is_text:
            return False
        if field.storage is Storage.SCALAR:
            return bool(self._compute.max(arrow_array(self._arrow, column.values)).as_py() >> 63)
        if field.element_size(self._kernel) != 8:
            return False
        top_byte = 0 if self._kernel.big_endian else 7
        return not all(content[top_byte::8].isascii() for content in column.strings.items)

    def _integer_type(self, field: Field) -> Any:
        return self._arrow.uint64() if field in self._unsigned else self._arrow.int64()

    def _objects(self, field: Field, contents: list[bytes]) -> Any:
        arrow = self._arrow
        values = [field.value(content, self._kernel) for content in contents]
        if field.is_text:
            return arrow.array([printable(str(text)) for text in values], "string")
        if field.element_size(self._kernel) in (2, 4, 8):
            return arrow.array(values, arrow.list_(self._integer_type(field)))
        return arrow.array(values, "binary")
