"""One tracepoint's format: turns its raw records into text and into typed fields."""

import logging
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from reperf.errors import CorruptInput, LimitExceeded
from reperf.text import decode_name, printable
from reperf.tracepoints.fields import (
    Field,
    FieldValue,
    SymbolLookup,
    TracedKernel,
    Unprintable,
    parse_field,
)

MAX_FIELDS = 512
MAX_FIELD_BYTES = 1 << 17  # twice the largest record; only fields that overlap can pass it

# Records repeat, since the same few calls are made on the same few objects.
_TEXTS_KEPT = 2048
_LARGEST_KEPT = 512

_HEADING = re.compile(rb"name: ([^\n]{1,256})\nID: (\d{1,9})\n")


def _no_symbol(address: int) -> None:
    return None


class EventFormat:
    """Only the name is read at first: a recording may carry thousands of unused formats."""

    def __init__(self, system: str, source: bytes, kernel: TracedKernel, origin: str) -> None:
        heading = _HEADING.match(source)
        if heading is None:
            raise CorruptInput(f"{origin} has a format without a name and an id")
        self.system = system
        self.name = decode_name(heading[1])
        self.id = int(heading[2])
        self.kernel = kernel
        self._texts: dict[tuple[bytes, SymbolLookup], str] = {}
        self._layout, _, self.print_format = decode_name(source).partition("\nprint fmt: ")
        if self._layout.count("\n") > MAX_FIELDS:
            raise LimitExceeded(f"{origin}: {self.name} has more than {MAX_FIELDS} fields")

    def __reduce__(self) -> tuple[object, ...]:
        """Leaves out the compiled format, which is made of closures."""
        source = f"{self._layout}\nprint fmt: {self.print_format}".encode(errors="surrogateescape")
        return EventFormat, (self.system, source, self.kernel, self.name)

    def text(self, raw: bytes, symbol_of: SymbolLookup = _no_symbol) -> str:
        """The record as its format prints it, or else as `name=value` pairs. Safe to print."""
        text = self._texts.get((raw, symbol_of))
        if text is None:
            text = self._print(raw, symbol_of)
            if len(self._texts) == _TEXTS_KEPT:
                self._texts.clear()
            if len(raw) + len(text) <= _LARGEST_KEPT:
                self._texts[raw, symbol_of] = text
        return text

    def field_text(self, raw: bytes, name: str, symbol_of: SymbolLookup | None) -> str:
        """As `text` has it after `name=`, or with no `symbol_of` as it was recorded.

        It is padded on the left, to the width that the field's size allows for.
        """
        field = self._fields[name]
        width = field.size if field.is_text else 2 * field.size + 2
        if symbol_of and not field.is_text:
            printed = re.findall(rf"(?:^| ){re.escape(name)}[=:] ?(\S*)", self.text(raw, symbol_of))
            if len(printed) == 1:  # a second is in the text of another field
                return str(printed[0]).removesuffix(",").rjust(width)
        try:
            return _pair_text(
                field, field.value(field.content(raw, self.kernel), self.kernel)
            ).rjust(width)
        except Unprintable:
            return "?".rjust(width)

    def arguments_text(self, raw: bytes) -> str:
        """The fields that are not 0, as `trace` shows a call's arguments."""
        values, texts = self.fields(raw), []
        for name, value in values.items():
            copy = values.get(f"__{name}_val")
            shown = copy if isinstance(copy, str) and copy else value
            if shown and not name.startswith("__"):
                text = _pair_text(self._fields[name], shown)
                texts.append(f'{name}: "{text}"' if isinstance(shown, str) else f"{name}: {text}")
        return ", ".join(texts)

    def _print(self, raw: bytes, symbol_of: SymbolLookup) -> str:
        if self._printer:
            try:
                return self._printer(raw, symbol_of)
            except (Unprintable, struct.error):
                pass
        return " ".join(
            f"{name}={_pair_text(self._fields[name], value)}"
            for name, value in self.fields(raw).items()
        )

    def fields(self, raw: bytes) -> dict[str, FieldValue]:
        """The event's own fields. One that lies past the end of the record is left out."""
        values, size = {}, 0
        for name in self.field_names:
            with suppress(Unprintable):
                content = self._fields[name].content(raw, self.kernel)
                if (size := size + len(content)) <= MAX_FIELD_BYTES:
                    values[name] = self._fields[name].value(content, self.kernel)
        return values

    def field(self, name: str, element: int | None = None) -> Field | None:
        """With `element`, that number of an array. A number has the size of its declared type."""
        field = self._fields.get(name)
        if field is None:
            return None
        if element is None:
            return field.narrowed(self.kernel)
        return field.element(element, self.kernel)

    @property
    def full_name(self) -> str:
        return f"{self.system}:{self.name}"

    @cached_property
    def field_names(self) -> list[str]:
        """In order, without those that every event has."""
        return [name for name in self._fields if not name.startswith("common_")]

    @property
    def own_fields(self) -> list[Field]:
        """Those of `field_names`, each with all the bytes that it takes."""
        return [self._fields[name] for name in self.field_names]

    @cached_property
    def _fields(self) -> dict[str, Field]:
        fields = map(parse_field, self._layout.split("\n"))
        return {field.name: field for field in fields if field}

    @cached_property
    def _printer(self) -> Callable[[bytes, SymbolLookup], str] | None:
        from reperf.tracepoints.print_format.printf import compile_print_format

        try:
            return compile_print_format(self.print_format, self._fields, self.kernel)
        except Unprintable as reason:
            message = "%s:%s is shown as name=value pairs: its format uses %s"
            logging.getLogger(__name__).debug(message, self.system, self.name, reason)
            return None


def _pair_text(field: Field, value: FieldValue) -> str:
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, bytes):
        return f"ARRAY[{', '.join(f'{byte:02x}' for byte in value)}]"
    if isinstance(value, list):
        return f"ARRAY[{', '.join(map(str, value))}]"
    return hex(value) if field.type_name.endswith("*") else str(int(value))
