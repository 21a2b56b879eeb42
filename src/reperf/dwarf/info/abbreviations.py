"""Turns abbreviations into short programs that read the attributes we use and skip the rest.

A program is a head word, then the steps that `forms` describes. From the lowest byte up, the head
has the role, the flags, and in two bytes the size of all the attributes if that is fixed. Its top
half is the number of steps.
"""

from __future__ import annotations

import cython

from reperf.dwarf.info import constants as dw

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, I64, LOW_HALF, U64
    from reperf.dwarf.info.forms import (
        FIXED,
        IMPLICIT,
        MEANING_SHIFT,
        SIZE_SHIFT,
        SLOT_SHIFT,
        UNUSED,
        Layout,
    )
    from reperf.dwarf.info.sections import Section, next_byte, next_uleb

HAS_CHILDREN, HAS_ADDRESSES = 0x100, 0x200
FIXED_SIZE_SHIFT = 16
NO_FIXED_SIZE = 0xFFFF
WORD_SIZE = 8

# The role of an entry. No attribute of an ignored one is read.
IGNORED, UNIT, FUNCTION, INLINED, NAMESPACE, TYPE = range(6)
_ROLES = {
    dw.DW_TAG_class_type: TYPE,
    dw.DW_TAG_enumeration_type: TYPE,  # it has methods in Rust
    dw.DW_TAG_compile_unit: UNIT,
    dw.DW_TAG_structure_type: TYPE,
    dw.DW_TAG_union_type: TYPE,
    dw.DW_TAG_inlined_subroutine: INLINED,
    dw.DW_TAG_module: NAMESPACE,
    dw.DW_TAG_subprogram: FUNCTION,
    dw.DW_TAG_namespace: NAMESPACE,
    dw.DW_TAG_partial_unit: UNIT,
    dw.DW_TAG_skeleton_unit: UNIT,
}

# The slot that takes an attribute's value.
NAME, LINKAGE_NAME, ORIGIN, LOW_PC, HIGH_PC, RANGES, ENTRY_PC = range(1, 8)
CALL_FILE, CALL_LINE, DISCRIMINATOR, LINE_TABLE, LANGUAGE, FOLDER = range(8, 14)
STRINGS_BASE, ADDRESSES_BASE, RANGE_LISTS_BASE, SPLIT_RANGES_BASE = range(14, 18)
SPLIT_NAME, SPLIT_ID, SLOT_COUNT = range(18, 21)
_SLOTS = {
    dw.DW_AT_name: NAME,
    dw.DW_AT_stmt_list: LINE_TABLE,
    dw.DW_AT_low_pc: LOW_PC,
    dw.DW_AT_high_pc: HIGH_PC,
    dw.DW_AT_language: LANGUAGE,
    dw.DW_AT_comp_dir: FOLDER,
    dw.DW_AT_abstract_origin: ORIGIN,
    dw.DW_AT_specification: ORIGIN,
    dw.DW_AT_entry_pc: ENTRY_PC,
    dw.DW_AT_ranges: RANGES,
    dw.DW_AT_call_file: CALL_FILE,
    dw.DW_AT_call_line: CALL_LINE,
    dw.DW_AT_linkage_name: LINKAGE_NAME,
    dw.DW_AT_str_offsets_base: STRINGS_BASE,
    dw.DW_AT_addr_base: ADDRESSES_BASE,
    dw.DW_AT_rnglists_base: RANGE_LISTS_BASE,
    dw.DW_AT_dwo_name: SPLIT_NAME,
    dw.DW_AT_MIPS_linkage_name: LINKAGE_NAME,
    dw.DW_AT_GNU_dwo_name: SPLIT_NAME,
    dw.DW_AT_GNU_dwo_id: SPLIT_ID,
    dw.DW_AT_GNU_ranges_base: SPLIT_RANGES_BASE,
    dw.DW_AT_GNU_addr_base: ADDRESSES_BASE,
    dw.DW_AT_GNU_discriminator: DISCRIMINATOR,
}


ROLE_TABLE = bytes(_ROLES.get(tag, IGNORED) for tag in range(max(_ROLES) + 1))
SLOT_TABLE = bytearray(max(_SLOTS) + 1)
for _attribute, _slot in _SLOTS.items():
    SLOT_TABLE[_attribute] = _slot


class Abbreviations:
    """The tables of one file.

    Many units are opened only for their root entry. Their tables are read just as far as the first
    code asked of them, and read whole when that proves too little.
    """

    def __init__(self, section: Section) -> None:
        self.section = section
        self.tables = Interner()
        self.programs = WordList()
        # Compilers number their codes from 1, so a table is a run in `starts`.
        self.starts = IntList()
        self.run_firsts = IntList()
        self.run_sizes = IntList()  # -1 until the table is read
        self.whole_sizes = IntList()  # how many codes each has; -1 until it is read whole
        self.odd_codes = Interner()  # the codes that break such a run
        self.odd_starts = IntList()
        self.bytes_read = 0

    def table(self, offset: U64, layout: Layout) -> I32:
        """The number of the table at `offset`."""
        sizes: I32 = layout.version << 16 | layout.address_size << 8 | layout.offset_size
        number: I32 = self.tables.intern(sizes, offset)
        if number == self.run_sizes.count:
            self.run_firsts.append(0)
            self.run_sizes.append(-1)
            self.whole_sizes.append(-1)
        return number

    def find(self, table: I32, code: U64, layout: Layout) -> I32:
        """Where the program of a code other than 0 starts in `programs`, or -1."""
        start: I32 = self.lookup(table, code)
        if start < 0 and self.whole_sizes.items[table] < 0:
            with cython.gil:
                self.read_table(table, code if self.run_sizes.items[table] < 0 else 0, layout)
            start = self.lookup(table, code)
        return start

    def read_whole(self, table: I32, layout: Layout) -> I32:
        return self.read_table(table, 0, layout) if self.whole_sizes.items[table] < 0 else 0

    def can_copy(self, table: I32, most: I64) -> cython.bint:
        """Whether it has been read whole, has no odd codes, and takes at most that many bytes."""
        is_one_run: cython.bint = self.whole_sizes.items[table] == self.run_sizes.items[table] > 0
        return is_one_run and WORD_SIZE * (self.end_of(table) - self.lookup(table, 1)) <= most

    def end_of(self, table: I32) -> I64:
        """Where the last program of its run ends."""
        last: I64 = self.lookup(table, self.run_sizes.items[table])
        return last + 1 + (self.programs.items[last] >> SIZE_SHIFT)

    def copy_of(self, table: I32) -> Abbreviations:
        """For another thread, since ours grow. There it is table 0."""
        copy: Abbreviations = Abbreviations(self.section)
        start: I64 = self.lookup(table, 1)
        copy.programs.extend_with_part(self.programs, start, self.end_of(table))
        code: I64
        for code in range(1, self.run_sizes.items[table] + 1):
            copy.starts.append(self.lookup(table, code) - start)
        copy.run_firsts.append(0)
        copy.run_sizes.append(copy.starts.count)
        copy.whole_sizes.append(copy.starts.count)
        return copy

    def lookup(self, table: I32, code: U64) -> I32:
        if code <= cython.cast(U64, max(self.run_sizes.items[table], 0)):
            return self.starts.items[self.run_firsts.items[table] + code - 1]
        number: I32 = self.odd_codes.find(table, code)
        return self.odd_starts.items[number] if number >= 0 else -1

    def read_table(self, table: I32, last_code: U64, layout: Layout) -> I32:
        section: Section = self.section
        section.seek(self.tables.keys.items[table])
        self.bytes_read -= section.position
        first: I64 = self.starts.count
        codes: I32 = 0
        while section.position < section.size:
            code: U64 = next_uleb(section)
            if code == 0:
                break
            codes += 1
            tag: U64 = next_uleb(section)
            role: I32 = ROLE_TABLE[tag] if tag < cython.cast(U64, len(ROLE_TABLE)) else IGNORED
            start: I64 = self.programs.append(role | (HAS_CHILDREN if next_byte(section) else 0))
            head: U64 = self.read_attributes(role, layout)
            self.programs.items[start] |= head | (self.programs.count - start - 1) << SIZE_SHIFT
            if code == cython.cast(U64, self.starts.count - first + 1):
                self.starts.append(start)
            elif self.odd_codes.intern(table, code) == self.odd_starts.count:
                self.odd_starts.append(start)
            if code == last_code:
                break
        self.run_firsts.items[table] = first
        self.run_sizes.items[table] = self.starts.count - first
        if not last_code:
            self.whole_sizes.items[table] = codes
        self.bytes_read += section.position
        if self.bytes_read > 8 * section.size:  # dwz shares a table among a few layouts at most
            raise section.damage("abbreviation tables overlap")
        return 0

    def read_attributes(self, role: I32, layout: Layout) -> U64:
        """Adds their steps, and returns what the head says of them."""
        section: Section = self.section
        size: U64 = 0
        skipped: U64 = 0  # a run of unused values of fixed size becomes one step
        taken: I32 = 1  # a bit for each slot that has its attribute
        while True:
            attribute: U64 = next_uleb(section)
            form: U64 = next_uleb(section)
            if form == 0 and attribute == 0:
                break
            step: U64 = layout.step(form)
            if step == 0:
                raise section.damage(f"unknown attribute form {form:#x}")
            storage: I32 = step & 0xFF
            if storage == IMPLICIT:
                step |= (cython.cast(U64, section.sleb()) & LOW_HALF) << SIZE_SHIFT
            slot: I32 = 0
            meaning: I32 = (step >> MEANING_SHIFT) & 0xFF
            if role != IGNORED and meaning != UNUSED:
                slot = SLOT_TABLE[attribute] if attribute < cython.cast(U64, len(SLOT_TABLE)) else 0
            if (taken >> slot) & 1:
                slot = 0
            taken |= 1 << slot
            if storage != IMPLICIT:
                size += step >> SIZE_SHIFT if storage == FIXED else NO_FIXED_SIZE
            if slot == 0 and storage == FIXED:
                skipped += step >> SIZE_SHIFT
            elif slot != 0 or storage != IMPLICIT:
                if skipped:
                    self.programs.append(FIXED | (skipped & LOW_HALF) << SIZE_SHIFT)
                    skipped = 0
                self.programs.append(step | slot << SLOT_SHIFT)
        if skipped:
            self.programs.append(FIXED | (skipped & LOW_HALF) << SIZE_SHIFT)
        flags: U64 = HAS_ADDRESSES if taken & (1 << LOW_PC | 1 << RANGES) else 0
        return flags | min(size, NO_FIXED_SIZE) << FIXED_SIZE_SHIFT
