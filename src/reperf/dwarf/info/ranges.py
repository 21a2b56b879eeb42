"""The addresses that an entry covers: one range, or a list in either of DWARF's two formats."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.dwarf.info.abbreviations import ENTRY_PC, HIGH_PC, LOW_PC, RANGES
    from reperf.dwarf.info.address_maps import AddressMaps
    from reperf.dwarf.info.constants import (
        DW_RLE_base_address,
        DW_RLE_base_addressx,
        DW_RLE_end_of_list,
        DW_RLE_offset_pair,
        DW_RLE_start_end,
        DW_RLE_start_length,
        DW_RLE_startx_endx,
        DW_RLE_startx_length,
    )
    from reperf.dwarf.info.entries import Entry
    from reperf.dwarf.info.forms import CONSTANT, LIST_INDEX
    from reperf.dwarf.info.sections import Section, next_byte, next_uleb
    from reperf.dwarf.info.units import Unit


def add_ranges(unit: Unit, entry: Entry, maps: AddressMaps, value: I32) -> cython.bint:
    """Adds the entry's ranges to the pending map, and says whether any of them is live code."""
    before: I64 = maps.pending.count
    if entry.has(RANGES):
        offset: U64 = entry.values.items[RANGES]
        if unit.layout.version < 5:
            # gcc may open a call at the unit's first byte with an empty range: a pair of zeros.
            opens_unit: cython.bint = (
                unit.base_address != 0
                and entry.has(ENTRY_PC)
                and unit.address(entry, ENTRY_PC) == unit.base_address
            )
            add_pairs(unit, unit.ranges_base + offset, opens_unit, maps, value)
        elif entry.meanings.items[RANGES] == LIST_INDEX:
            lists: Section = unit.sections.range_lists
            lists.seek(unit.range_lists_base + offset * unit.layout.offset_size)
            offset = unit.range_lists_base + lists.read_unsigned(unit.layout.offset_size)
            add_range_list(unit, offset, maps, value)
        else:
            add_range_list(unit, unit.siblings.range_lists_base + offset, maps, value)
    elif entry.has(LOW_PC) and entry.has(HIGH_PC):
        low: U64 = unit.address(entry, LOW_PC)
        high: U64 = unit.address(entry, HIGH_PC)
        if entry.meanings.items[HIGH_PC] == CONSTANT:
            high = (low + high) & ALL_BITS
        maps.add(low, high, value)
    return maps.pending.count > before


def add_pairs(
    unit: Unit, offset: U64, opens_unit: cython.bint, maps: AddressMaps, value: I32
) -> I32:
    """A list in `.debug_ranges`. A base of 0 is how it switches to absolute addresses."""
    section: Section = unit.ranges
    size: I32 = unit.layout.address_size
    base_mark: U64 = ALL_BITS >> (64 - 8 * size)
    base: U64 = unit.base_address
    section.seek(offset)
    while True:
        low: U64 = section.read_unsigned(size)
        high: U64 = section.read_unsigned(size)
        if low == 0 and high == 0 and not opens_unit:
            return 0
        opens_unit = False
        if low == base_mark:
            base = high
        if low == base_mark or (base != 0 and not maps.is_code(base)):
            low = high
        maps.add((base + low) & ALL_BITS, (base + high) & ALL_BITS, value)


def add_range_list(unit: Unit, offset: U64, maps: AddressMaps, value: I32) -> I32:
    """A list in `.debug_rnglists`."""
    section: Section = unit.sections.range_lists
    size: I32 = unit.layout.address_size
    base: U64 = unit.base_address
    is_discarded: cython.bint = base != 0 and not maps.is_code(base)
    section.seek(offset)
    while True:
        kind: I32 = next_byte(section)
        low: U64 = 0
        high: U64 = 0
        if kind == DW_RLE_offset_pair:
            low = base + next_uleb(section)
            high = base + next_uleb(section)
            if is_discarded:
                high = low
        elif kind == DW_RLE_end_of_list:
            return 0
        elif kind in (DW_RLE_base_address, DW_RLE_base_addressx):
            if kind == DW_RLE_base_address:
                base = section.read_unsigned(size)
            else:
                base = unit.indexed_address(next_uleb(section))
            is_discarded = not maps.is_code(base)
        elif kind in (DW_RLE_start_length, DW_RLE_start_end):
            low = section.read_unsigned(size)
            high = (
                low + next_uleb(section)
                if kind == DW_RLE_start_length
                else section.read_unsigned(size)
            )
        elif kind in (DW_RLE_startx_length, DW_RLE_startx_endx):
            low = unit.indexed_address(next_uleb(section))
            high = next_uleb(section)
            high = low + high if kind == DW_RLE_startx_length else unit.indexed_address(high)
        else:
            raise section.damage(f"unknown kind of range {kind}")
        maps.add(low & ALL_BITS, high & ALL_BITS, value)  # an empty one too: it counts as work
