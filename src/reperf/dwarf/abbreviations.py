"""Turns abbreviations into short programs that read the attributes we use and skip the rest.

A program is a head word (the role, whether children follow, and in the top half the number of
steps), then the steps that `forms` describes.
"""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.dwarf.forms import (
        FIXED,
        IMPLICIT,
        MEANING_SHIFT,
        SIZE_SHIFT,
        SLOT_SHIFT,
        UNUSED,
        Layout,
    )
    from reperf.dwarf.sections import Section
    from reperf.native.interner import Interner
    from reperf.native.lists import IntList, WordList
    from reperf.native.types import I32, I64, U64

HAS_CHILDREN = 0x100
LOW_HALF = 0xFFFF_FFFF

# The role of an entry. No attribute of an ignored one is read.
IGNORED, UNIT, FUNCTION, INLINED, NAMESPACE, TYPE = range(6)
_ROLES = {
    0x02: TYPE,  # class_type
    0x04: TYPE,  # enumeration_type, which has methods in Rust
    0x11: UNIT,  # compile_unit
    0x13: TYPE,  # structure_type
    0x17: TYPE,  # union_type
    0x1D: INLINED,  # inlined_subroutine
    0x1E: NAMESPACE,  # module
    0x2E: FUNCTION,  # subprogram
    0x39: NAMESPACE,  # namespace
    0x3C: UNIT,  # partial_unit
    0x4A: UNIT,  # skeleton_unit
}

# The slot that takes an attribute's value.
NAME, LINKAGE_NAME, ORIGIN, LOW_PC, HIGH_PC, RANGES, ENTRY_PC = range(1, 8)
CALL_FILE, CALL_LINE, DISCRIMINATOR, LINE_TABLE, LANGUAGE, FOLDER = range(8, 14)
STRINGS_BASE, ADDRESSES_BASE, RANGE_LISTS_BASE, SPLIT_RANGES_BASE = range(14, 18)
SPLIT_NAME, SPLIT_ID, SLOT_COUNT = range(18, 21)
_SLOTS = {
    0x03: NAME,
    0x10: LINE_TABLE,  # stmt_list
    0x11: LOW_PC,
    0x12: HIGH_PC,
    0x13: LANGUAGE,
    0x1B: FOLDER,  # comp_dir
    0x31: ORIGIN,  # abstract_origin
    0x47: ORIGIN,  # specification
    0x52: ENTRY_PC,
    0x55: RANGES,
    0x58: CALL_FILE,
    0x59: CALL_LINE,
    0x6E: LINKAGE_NAME,
    0x72: STRINGS_BASE,  # str_offsets_base
    0x73: ADDRESSES_BASE,  # addr_base
    0x74: RANGE_LISTS_BASE,  # rnglists_base
    0x76: SPLIT_NAME,  # dwo_name
    0x2007: LINKAGE_NAME,  # MIPS_linkage_name
    0x2130: SPLIT_NAME,  # GNU_dwo_name
    0x2131: SPLIT_ID,  # GNU_dwo_id
    0x2132: SPLIT_RANGES_BASE,  # GNU_ranges_base
    0x2133: ADDRESSES_BASE,  # GNU_addr_base
    0x2136: DISCRIMINATOR,  # GNU_discriminator
}


def _lookup_table(values: dict[int, int]) -> tuple[Interner, IntList]:
    """For any key, `values[numbers.find(0, key) + 1]` is its value, or 0."""
    numbers: Interner = Interner()
    for key in values:
        numbers.intern(0, key)
    return numbers, IntList([0, *values.values()])


ROLE_NUMBERS, ROLE_VALUES = _lookup_table(_ROLES)
SLOT_NUMBERS, SLOT_VALUES = _lookup_table(_SLOTS)


class Abbreviations:
    """The tables of one file. Each is read only as far as the codes asked of it."""

    def __init__(self, section: Section) -> None:
        self.section = section
        self.tables = Interner()
        self.unread = WordList()  # for each table, the offset at which its reading stopped
        self.codes = Interner()
        self.starts = IntList()
        self.programs = WordList()
        self.bytes_read = 0

    def table(self, offset: U64, layout: Layout) -> I32:
        """The number of the table at `offset`."""
        sizes: I32 = layout.version << 16 | layout.address_size << 8 | layout.offset_size
        number: I32 = self.tables.intern(sizes, offset)
        if number == self.unread.count:
            self.unread.append(offset)
        return number

    def find(self, table: I32, code: U64, layout: Layout) -> I32:
        """Where the code's program starts in `programs`."""
        number: I32 = self.codes.find(table, code)
        while number < 0:
            self.read_next(table, layout)
            number = self.codes.find(table, code)
        return self.starts.items[number]

    def read_next(self, table: I32, layout: Layout) -> I32:
        section: Section = self.section
        section.seek(self.unread.items[table])
        code: U64 = section.uleb()
        if code == 0:
            raise section.damage("an entry uses an abbreviation that its table lacks")
        role: I32 = ROLE_VALUES.items[ROLE_NUMBERS.find(0, section.uleb()) + 1]
        start: I64 = self.programs.append(role | (HAS_CHILDREN if section.u8() else 0))
        self.read_attributes(role, layout)
        self.programs.items[start] |= (self.programs.count - start - 1) << SIZE_SHIFT
        if self.codes.intern(table, code) == self.starts.count:
            self.starts.append(start)
        self.bytes_read += section.position - cython.cast(I64, self.unread.items[table])
        self.unread.items[table] = section.position
        if self.bytes_read > 4 * section.size:  # dwz shares a table among a few layouts at most
            raise section.damage("abbreviation tables overlap")
        return 0

    def read_attributes(self, role: I32, layout: Layout) -> I32:
        section: Section = self.section
        skipped: U64 = 0  # a run of unused values of fixed size becomes one step
        taken: I32 = 1
        while True:
            attribute: U64 = section.uleb()
            form: U64 = section.uleb()
            if form == 0 and attribute == 0:
                break
            step: U64 = layout.step(form)
            if step == 0:
                raise section.damage(f"unknown attribute form {form:#x}")
            storage: I32 = step & 0xFF
            if storage == IMPLICIT:
                step |= (cython.cast(U64, section.sleb()) & LOW_HALF) << SIZE_SHIFT
            slot: I32 = 0
            if role != IGNORED and cython.cast(I32, step >> MEANING_SHIFT & 0xFF) != UNUSED:
                slot = SLOT_VALUES.items[SLOT_NUMBERS.find(0, attribute) + 1]
            if taken >> slot & 1:
                slot = 0
            taken |= 1 << slot
            if slot == 0 and storage == FIXED:
                skipped += step >> SIZE_SHIFT
            elif slot != 0 or storage != IMPLICIT:
                if skipped:
                    self.programs.append(FIXED | (skipped & LOW_HALF) << SIZE_SHIFT)
                    skipped = 0
                self.programs.append(step | slot << SLOT_SHIFT)
        if skipped:
            self.programs.append(FIXED | (skipped & LOW_HALF) << SIZE_SHIFT)
        return 0
