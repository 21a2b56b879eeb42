"""Where a variable is while one instruction runs, if that is simple enough for a probe to fetch."""

from __future__ import annotations

from collections.abc import Iterator

import cython

from reperf.dwarf.info import constants as dw
from reperf.dwarf.info.dies import Die
from reperf.tuples import NamedTuple

if not cython.compiled:
    from reperf.base.cursor import Cursor
    from reperf.base.types import ALL_BITS, I32, U64
    from reperf.dwarf.cfi.constants import (
        DW_OP_addr,
        DW_OP_breg0,
        DW_OP_bregx,
        DW_OP_const1u,
        DW_OP_const8s,
        DW_OP_consts,
        DW_OP_constu,
        DW_OP_deref,
        DW_OP_lit0,
        DW_OP_reg0,
        DW_OP_regx,
        DW_OP_stack_value,
    )
    from reperf.dwarf.info.sections import Section
    from reperf.dwarf.info.units import Unit

# Bases that are not registers.
CONSTANT, LINK_ADDRESS, FRAME_BASE, CFA = -1, -2, -3, -4

_FAMILY = 32  # how many operations DW_OP_lit0, DW_OP_reg0 and DW_OP_breg0 each begin


class Location(NamedTuple):
    """The value is `base` plus `offset`, after that many `loads` from memory."""

    base: int  # a register's DWARF number, or one of the constants above
    offset: int = 0
    loads: int = 0


def location_of(die: Die, attribute: int, address: int) -> Location | None:
    value = die.values.get(attribute)
    if isinstance(value, int):
        entries = list(_list_entries(die, attribute))
        covering = [code for low, high, code in entries if low <= address < high]
        # gcc gives an empty range to what holds only between two statements at one address.
        covering += [code for low, high, code in entries if low == address == high]
        found = [_parse(die.unit, code) for code in covering]
        return next(filter(None, found), None)
    return _parse(die.unit, value) if isinstance(value, bytes) else None


def _parse(unit: Unit, code: bytes) -> Location | None:
    if not code:
        return None
    info: Section = unit.sections.info
    cursor: Cursor = Cursor(code, f"{info.file.path}: a location", info.file.big_endian)
    operation: I32 = cursor.u8()
    if DW_OP_reg0 <= operation < DW_OP_reg0 + _FAMILY:
        return Location(operation - DW_OP_reg0) if len(code) == 1 else None
    if operation == DW_OP_regx:
        register = cursor.uleb()
        return Location(register) if cursor.position == len(code) else None
    pushed = _pushed_value(unit, operation, cursor)
    rest = code[cursor.position :]
    is_value = rest.endswith(bytes([DW_OP_stack_value]))
    loads = rest[: len(rest) - 1] if is_value else rest
    if pushed is None or loads.strip(bytes([DW_OP_deref])):
        return None
    return pushed._replace(loads=len(loads) if is_value else len(loads) + 1)


def _pushed_value(unit: Unit, operation: I32, cursor: Cursor) -> Location | None:
    if DW_OP_breg0 <= operation < DW_OP_breg0 + _FAMILY:
        return Location(operation - DW_OP_breg0, cursor.sleb())
    if operation == DW_OP_bregx:
        return Location(cursor.uleb(), cursor.sleb())
    if operation == dw.DW_OP_fbreg:
        return Location(FRAME_BASE, cursor.sleb())
    if operation == dw.DW_OP_call_frame_cfa:
        return Location(CFA)
    if operation == DW_OP_addr:
        return Location(LINK_ADDRESS, cursor.read_unsigned(unit.layout.address_size))
    if operation in (dw.DW_OP_addrx, dw.DW_OP_GNU_addr_index):
        return Location(LINK_ADDRESS, unit.indexed_address(cursor.uleb()))
    if DW_OP_lit0 <= operation < DW_OP_lit0 + _FAMILY:
        return Location(CONSTANT, operation - DW_OP_lit0)
    if operation == DW_OP_constu:
        return Location(CONSTANT, cursor.uleb())
    if operation == DW_OP_consts:
        return Location(CONSTANT, cursor.sleb())
    if DW_OP_const1u <= operation <= DW_OP_const8s:  # each size is unsigned, and then signed
        size: I32 = 1 << ((operation - DW_OP_const1u) // 2)
        if (operation - DW_OP_const1u) % 2:
            return Location(CONSTANT, cursor.read_signed(size))
        return Location(CONSTANT, cursor.read_unsigned(size))
    return None


def _list_entries(die: Die, attribute: int) -> Iterator[tuple[int, int, bytes]]:
    """Each range of a location list, with its expression. A split unit's lists are not read."""
    unit: Unit = die.unit
    if unit.sections.is_split:
        return iter(())
    offset: U64 = die.values[attribute]
    if unit.layout.version < 5:
        return iter(_loc_entries(unit, offset))
    if die.forms[attribute] == dw.DW_FORM_loclistx:
        section: Section = unit.sections.location_lists
        root = die.reader.at(unit, unit.root_offset)
        base: U64 = (root.number(dw.DW_AT_loclists_base) or 0) & ALL_BITS
        section.seek(base + offset * unit.layout.offset_size)
        offset = base + section.read_unsigned(unit.layout.offset_size)
    return iter(_loclists_entries(unit, offset))


def _loc_entries(unit: Unit, offset: U64) -> list[tuple[int, int, bytes]]:
    section: Section = unit.sections.locations
    size: I32 = unit.layout.address_size
    base: U64 = unit.base_address
    found: list[tuple[int, int, bytes]] = []
    section.seek(offset)
    while True:
        low: U64 = section.read_unsigned(size)
        high: U64 = section.read_unsigned(size)
        if low == 0 and high == 0:
            return found
        if low == ALL_BITS >> (64 - 8 * size):
            base = high
        else:
            found.append((base + low, base + high, section.take(section.read_unsigned(2))))


def _loclists_entries(unit: Unit, offset: U64) -> list[tuple[int, int, bytes]]:
    section: Section = unit.sections.location_lists
    size: I32 = unit.layout.address_size
    base: U64 = unit.base_address
    found: list[tuple[int, int, bytes]] = []
    low: U64
    high: U64
    section.seek(offset)
    while (kind := section.u8()) != dw.DW_LLE_end_of_list:
        if kind == dw.DW_LLE_base_address:
            base = section.read_unsigned(size)
            continue
        if kind == dw.DW_LLE_base_addressx:
            base = unit.indexed_address(section.uleb())
            continue
        if kind == dw.DW_LLE_offset_pair:
            low = base + section.uleb()
            high = base + section.uleb()
        elif kind == dw.DW_LLE_start_end:
            low = section.read_unsigned(size)
            high = section.read_unsigned(size)
        elif kind == dw.DW_LLE_start_length:
            low = section.read_unsigned(size)
            high = low + section.uleb()
        elif kind == dw.DW_LLE_startx_endx:
            low = unit.indexed_address(section.uleb())
            high = unit.indexed_address(section.uleb())
        elif kind == dw.DW_LLE_startx_length:
            low = unit.indexed_address(section.uleb())
            high = low + section.uleb()
        else:
            return found
        found.append((low, high, section.take(section.uleb())))
    return found
