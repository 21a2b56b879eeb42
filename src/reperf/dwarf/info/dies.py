"""Reads one debugging information entry (DIE) whole, as a Python object.

`entries` is much faster, but sees only the attributes that every lookup needs. This is for the
rare questions: where a function is declared, and where its variables are.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import cython

from reperf.dwarf.info import constants as dw
from reperf.text import decode_name
from reperf.tuples import NamedTuple

if not cython.compiled:
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.dwarf.info.abbreviations import HIGH_PC, LOW_PC, NAME, RANGES
    from reperf.dwarf.info.address_maps import AddressMaps
    from reperf.dwarf.info.entries import Entry
    from reperf.dwarf.info.forms import (
        ADDRESS,
        ADDRESS_INDEX,
        BLOCK,
        INLINE_STRING,
        SIZE_SHIFT,
        SLOT_SHIFT,
        UNIT_REFERENCE,
    )
    from reperf.dwarf.info.ranges import add_ranges
    from reperf.dwarf.info.sections import Section
    from reperf.dwarf.info.units import Unit

MAX_ORIGINS = 16

# The attributes that `add_ranges` reads. Any other passes through the slot NAME.
_RANGE_SLOTS = {dw.DW_AT_low_pc: LOW_PC, dw.DW_AT_high_pc: HIGH_PC, dw.DW_AT_ranges: RANGES}


class Abbreviation(NamedTuple):
    tag: int
    has_children: bool
    attributes: list[tuple[int, int, int]]  # each one's name, form and implicit constant


class Reference(NamedTuple):
    unit: Unit
    offset: int


class DieReader:
    def __init__(self) -> None:
        self._tables: dict[tuple[int, int], dict[int, Abbreviation]] = {}
        self._scratch = Entry()

    def at(self, unit: Unit, offset: U64) -> Die:
        info: Section = unit.sections.info
        if not cython.cast(U64, unit.root_offset) <= offset < cython.cast(U64, unit.end):
            raise info.damage(f"the entry at {offset:#x} is outside its unit")
        table = self._abbreviations(unit)
        die = Die(self, unit, offset)
        entry: Entry = self._scratch
        entry.info, entry.layout, entry.present = info, unit.layout, 0
        info.seek(offset)
        if code := info.uleb():
            if code not in table:
                raise info.damage(f"an entry uses the unknown abbreviation {code}")
            die.tag, die.has_children, attributes = table[code]
            for name, form, constant in attributes:
                die.forms[name] = form
                is_implicit = form == dw.DW_FORM_implicit_const
                die.values[name] = constant if is_implicit else self._value(unit, name, form)
        die.end = info.position
        return die

    def covers(self, die: Die, address: int) -> bool:
        return any(low <= address < high for low, high in self.ranges(die))

    def first_address(self, die: Die) -> int | None:
        """Compilers list first the range at which a function is entered."""
        ranges = self.ranges(die)
        return ranges[0][0] if ranges else None

    def ranges(self, die: Die) -> list[tuple[int, int]]:
        maps: AddressMaps = AddressMaps(1, ALL_BITS, die.unit.sections.info.file.path)
        self.at(die.unit, die.offset)
        add_ranges(die.unit, self._scratch, maps, 0)
        bounds = list(maps.bounds)
        return list(zip(bounds[::2], bounds[1::2], strict=True))

    def _value(self, unit: Unit, attribute: int, form: U64) -> object:
        info: Section = unit.sections.info
        step: U64 = unit.layout.step(form)
        if step == 0:
            raise info.damage(f"unknown attribute form {form:#x}")
        if cython.cast(I32, step & 0xFF) == BLOCK:
            length_size: I32 = step >> SIZE_SHIFT
            return info.take(info.read_unsigned(length_size) if length_size else info.uleb())
        if form == dw.DW_FORM_loclistx:
            return info.uleb()
        entry: Entry = self._scratch
        slot: I32 = _RANGE_SLOTS.get(attribute, NAME)
        entry.present &= ~(1 << slot)
        entry.read_value(info, step | (slot << SLOT_SHIFT))
        if not entry.has(slot):
            return None
        meaning: I32 = entry.meanings.items[slot]
        if meaning >= INLINE_STRING:
            return unit.string(entry, slot)
        if meaning >= UNIT_REFERENCE:
            resume: I64 = info.position
            home = unit.referred_unit(entry, slot)
            info.position = resume
            return None if home is None else Reference(home, unit.referred_offset(entry, slot))
        if meaning in (ADDRESS, ADDRESS_INDEX):
            return unit.address(entry, slot)
        return entry.values.items[slot]

    def _abbreviations(self, unit: Unit) -> dict[int, Abbreviation]:
        key = (unit.sections.number, unit.table)
        if key not in self._tables:
            section: Section = unit.sections.abbreviations.section
            section.seek(unit.sections.abbreviations.tables.keys.items[unit.table])
            table = {}
            while section.position < section.size and (code := section.uleb()):
                table[code] = Abbreviation(section.uleb(), section.u8() != 0, _attributes(section))
            self._tables[key] = table
        return self._tables[key]


class Die:
    """An attribute's value is an integer, bytes (a string or a block), or a `Reference`."""

    def __init__(self, reader: DieReader, unit: Unit, offset: int) -> None:
        self.reader = reader
        self.unit = unit
        self.offset = offset
        self.tag = 0  # of the null entry that ends a list of children
        self.has_children = False
        self.values: dict[int, Any] = {}
        self.forms: dict[int, int] = {}
        self.end = offset

    def origins(self) -> Iterator[Die]:
        """This entry, and then those from which it inherits attributes."""
        die = self
        for _ in range(MAX_ORIGINS):
            yield die
            origin = die.values.get(
                dw.DW_AT_abstract_origin, die.values.get(dw.DW_AT_specification)
            )
            if not isinstance(origin, Reference):
                return
            die = self.reader.at(origin.unit, origin.offset)

    def number(self, attribute: int) -> int | None:
        """Its own or an inherited one."""
        value = self._inherited(attribute)
        return value if isinstance(value, int) else None

    def text(self, attribute: int) -> str:
        value = self._inherited(attribute)
        return decode_name(value) if isinstance(value, bytes) else ""

    def referred(self, attribute: int) -> Die | None:
        value = self._inherited(attribute)
        return self.reader.at(value.unit, value.offset) if isinstance(value, Reference) else None

    def children(self) -> Iterator[Die]:
        depth, offset = int(self.has_children), self.end
        while depth:
            die = self.reader.at(self.unit, offset)
            if depth == 1 and die.tag:
                yield die
            offset, sibling = die.end, die.values.get(dw.DW_AT_sibling)
            if isinstance(sibling, Reference) and sibling.offset > offset:
                offset = sibling.offset
            elif die.has_children:
                depth += 1
            elif not die.tag:
                depth -= 1

    def parents(self) -> list[Die]:
        """From the nearest to the unit's root."""
        found = []
        parent: Die | None = self.reader.at(self.unit, self.unit.root_offset)
        while parent is not None and parent.offset < self.offset:
            found.append(parent)
            children, parent = parent.children(), None
            for child in children:
                if child.offset > self.offset:
                    break
                parent = child
        return found[::-1]

    def source(self) -> Die:
        """The last of its origins, which stands where the source declares it."""
        return list(self.origins()).pop()

    def declaration(self) -> tuple[int, int]:
        """The file's index in this unit's line table, or all ones, and the line."""
        file: object = None
        for die in self.origins():
            if file is None and die.unit is self.unit:
                file = die.values.get(dw.DW_AT_decl_file)
        line = self.number(dw.DW_AT_decl_line) or 0
        return file & ALL_BITS if isinstance(file, int) else ALL_BITS, line & ALL_BITS

    def _inherited(self, attribute: int) -> object:
        for die in self.origins():
            if attribute in die.values:
                return die.values[attribute]
        return None


def _attributes(section: Section) -> list[tuple[int, int, int]]:
    found: list[tuple[int, int, int]] = []
    while True:
        name, form = section.uleb(), section.uleb()
        if name == 0 and form == 0:
            return found
        found.append((name, form, section.sleb() if form == dw.DW_FORM_implicit_const else 0))
