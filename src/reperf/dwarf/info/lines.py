"""Runs line-number programs (DWARF 5, section 6.2).

Rows are not kept. One pass saves the machine's state every few rows, and a search runs on from the
nearest such checkpoint.
"""

from __future__ import annotations

from collections.abc import Container

import cython

if not cython.compiled:
    from reperf.base.cursor import to_signed
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, I64, U32, U64
    from reperf.dwarf.info.address_maps import AddressMaps
    from reperf.dwarf.info.constants import (
        DW_LNE_end_sequence,
        DW_LNE_set_address,
        DW_LNE_set_discriminator,
        DW_LNS_advance_line,
        DW_LNS_advance_pc,
        DW_LNS_const_add_pc,
        DW_LNS_copy,
        DW_LNS_extended_op,
        DW_LNS_fixed_advance_pc,
        DW_LNS_negate_stmt,
        DW_LNS_set_column,
        DW_LNS_set_file,
    )
    from reperf.dwarf.info.entries import Entry
    from reperf.dwarf.info.forms import Layout, layout_of
    from reperf.dwarf.info.line_files import FileTable
    from reperf.dwarf.info.names import Strings
    from reperf.dwarf.info.scans import Scan
    from reperf.dwarf.info.sections import Section, next_byte, next_uleb
    from reperf.dwarf.info.units import Unit

FIELD_MASK = 0x7FFF_FFFF
ROWS_PER_CHECKPOINT = 32


class LineTable:
    """`address`, `file`, `line` and `discriminator` hold the current row.

    It can be searched after `save_checkpoints` and `map_checkpoints`.
    """

    def __init__(
        self, unit: Unit, offset: U64, maps: AddressMaps, entry: Entry, strings: Strings
    ) -> None:
        section: Section = unit.sections.lines
        self.section = section
        self.maps = maps
        self.offset = offset
        section.seek(offset)
        self.end = section.enter_record()
        version: I32 = section.read_unsigned(2)
        if not 2 <= version <= 5:
            raise section.damage(f"unknown line table version {version}")
        layout: Layout = layout_of(version, unit.layout.address_size, section.offset_size)
        if version == 5:
            section.skip(2)  # address_size and segment_selector_size
        header_size: U64 = section.read_unsigned(section.offset_size)
        if section.position > self.end or header_size > cython.cast(U64, self.end):
            raise section.damage("a line table's header is longer than the table")
        self.start = section.position + header_size
        self.instruction_size = next_byte(section)
        if version >= 4:
            section.skip(1)  # maximum_operations_per_instruction, for VLIW machines
        self.starts_as_statement = next_byte(section) != 0
        self.line_base = to_signed(next_byte(section), 1)
        self.line_range = next_byte(section)
        self.opcode_base = next_byte(section)
        if self.line_range == 0 or self.opcode_base == 0 or self.start > self.end:
            raise section.damage("a line table has a bad header")
        self.operand_counts = IntList(list(section.take(self.opcode_base - 1)))
        self.files = FileTable(unit, section, layout, entry, strings)
        if section.position > self.start:
            raise section.damage("a line table's files run past its header")
        self.checkpoints = WordList()
        self.sequences = WordList()  # the first checkpoint of each
        self.stretch_ends = WordList()  # the address up to which each checkpoint serves
        self.left_out = Interner()  # sequences, each as the `position_of` its first checkpoint

    def rewind(self) -> I32:
        self.section.position = self.start
        self.ends_sequence = True
        return 0

    def next_row(self) -> cython.bint:
        if self.ends_sequence:
            self.address: U64 = 0
            self.file: U64 = 1
            self.line: U64 = 1
            self.column: U64 = 0
            self.is_statement = self.starts_as_statement
            self.ends_sequence = False
        self.discriminator: U64 = 0
        while self.section.position < self.end:
            opcode: I32 = next_byte(self.section)
            special: I32 = opcode - self.opcode_base
            if special >= 0:
                instructions: I32 = cython.cast(U32, special) // cython.cast(U32, self.line_range)
                lines: I32 = self.line_base + special - instructions * self.line_range
                self.advance_address(instructions)
                self.line = (self.line + lines) & FIELD_MASK
                return True
            if opcode == DW_LNS_set_column:
                self.column = next_uleb(self.section)
            elif opcode == DW_LNS_negate_stmt:
                self.is_statement = not self.is_statement
            elif opcode == DW_LNS_copy:
                return True
            elif opcode == DW_LNS_advance_line:
                self.line = (self.line + self.section.sleb()) & FIELD_MASK
            elif opcode == DW_LNS_set_file:
                self.file = next_uleb(self.section) & FIELD_MASK
            elif opcode == DW_LNS_extended_op:
                if self.run_extended():
                    return True
            elif opcode == DW_LNS_advance_pc:
                self.advance_address(next_uleb(self.section))
            elif opcode == DW_LNS_const_add_pc:
                self.advance_address((255 - self.opcode_base) // self.line_range)
            elif opcode == DW_LNS_fixed_advance_pc:
                self.address = (self.address + self.section.read_unsigned(2)) & ALL_BITS
            else:
                for _ in range(self.operand_counts.items[opcode - 1]):
                    next_uleb(self.section)
        return False

    def run_extended(self) -> cython.bint:
        """Says whether the instruction made a row."""
        size: U64 = next_uleb(self.section)
        start: I64 = self.section.position
        self.section.skip(size)
        if size:
            self.section.position = start
            opcode: I32 = next_byte(self.section)
            if opcode == DW_LNE_end_sequence:
                self.ends_sequence = True
            elif opcode == DW_LNE_set_address and size in (5, 9):
                self.address = self.section.read_unsigned(size - 1)
            elif opcode == DW_LNE_set_discriminator:
                self.discriminator = next_uleb(self.section) & FIELD_MASK
            self.section.position = start + size
        return self.ends_sequence

    def advance_address(self, instructions: U64) -> I32:
        self.address = (self.address + instructions * self.instruction_size) & ALL_BITS
        return 0

    def save_checkpoints(self) -> I32:
        """Each is three words, and stands at the first row of a stretch of code."""
        self.checkpoints.count = self.sequences.count = self.stretch_ends.count = 0
        rows: I32 = 0  # since the last checkpoint; 0 before a sequence
        is_live: cython.bint = False
        self.rewind()
        while self.next_row():
            position: U64 = self.section.position - self.start
            if rows == 0:
                is_live = self.maps.is_code(self.address) and not self.ends_sequence
                is_live = is_live and self.left_out.find(0, position) < 0
                if is_live:
                    self.sequences.append(self.checkpoints.count)
            elif is_live and (self.ends_sequence or rows == ROWS_PER_CHECKPOINT):
                self.stretch_ends.append(self.address)
                rows = 0
            if self.ends_sequence:
                rows = 0
            elif rows == 0 and is_live:
                self.checkpoints.append(self.address)
                self.checkpoints.append(self.file << 32 | self.line)
                self.checkpoints.append(self.discriminator << 32 | position)
                rows = 1
            elif is_live or rows == 0:
                rows += 1
        return 0

    def map_checkpoints(self) -> I32:
        stretch: I64
        for stretch in range(self.stretch_ends.count):
            start: U64 = self.checkpoints.items[3 * stretch]
            self.maps.add(start, self.stretch_ends.items[stretch], 3 * stretch)
        self.map_number = self.maps.finish(True)
        return self.stretch_ends.release()

    def folded_sequences(self) -> dict[int, list[int]]:
        """By address, the first checkpoints of the sequences that a linker folded into one."""
        saved: WordList = self.checkpoints
        addresses: Interner = Interner()
        shared = set()
        index: I64
        for index in range(self.sequences.count):
            address: U64 = saved.items[self.sequences.items[index]]
            if addresses.find(0, address) >= 0:
                shared.add(address)
            addresses.intern(0, address)
        found: dict[int, list[int]] = {}
        if not shared:
            return found
        for index in range(self.sequences.count):
            first: I64 = self.sequences.items[index]
            if saved.items[first] in shared:
                found.setdefault(saved.items[first], []).append(first)
        return found

    def distance_from(self, checkpoint: I64, file: U64, line: U64) -> U64:
        """How soon after a source line the nearest row comes, in the rest of a sequence.

        A `file` of all ones stands for any.
        """
        nearest: U64 = ALL_BITS
        self.resume(checkpoint)
        while True:
            if self.line >= line and file in (self.file, ALL_BITS):
                nearest = min(nearest, self.line - line)
            if not self.next_row() or self.ends_sequence:
                return nearest

    def position_of(self, checkpoint: I64) -> I64:
        """How far into the program it is."""
        return self.checkpoints.items[checkpoint + 2] & FIELD_MASK

    def resume(self, checkpoint: I64) -> I32:
        """Makes the checkpoint's row the current one."""
        self.address = self.checkpoints.items[checkpoint]
        self.file = self.checkpoints.items[checkpoint + 1] >> 32
        self.line = self.checkpoints.items[checkpoint + 1] & FIELD_MASK
        self.discriminator = self.checkpoints.items[checkpoint + 2] >> 32
        self.ends_sequence = False
        return self.section.seek(self.start + self.position_of(checkpoint))

    def find(self, address: U64) -> cython.bint:
        """Makes the current row the last one at or before the address, if a sequence covers it."""
        checkpoint: I32 = self.maps.find(self.map_number, address)
        if checkpoint < 0:
            return False
        self.resume(checkpoint)
        file: U64 = self.file
        line: U64 = self.line
        discriminator: U64 = self.discriminator
        while self.next_row() and self.address <= address and not self.ends_sequence:
            file, line, discriminator = self.file, self.line, self.discriminator
        self.file, self.line, self.discriminator = file, line, discriminator
        return True

    def next_live_row(self) -> cython.bint:
        """Passes over the ends of sequences, and the code that the linker has discarded."""
        is_live: cython.bint = True
        while True:
            is_first: cython.bint = self.ends_sequence
            if not self.next_row():
                return False
            if is_first:
                is_live = self.maps.is_code(self.address)
            if is_live and not self.ends_sequence:
                return True

    def rows(self, low: U64, high: U64) -> list[tuple[int, int, int, int, bool]]:
        """The address, file, line, column and `is_stmt` of each row in a range."""
        found = []
        self.rewind()
        while self.next_live_row():
            if low <= self.address < high:
                found.append((self.address, self.file, self.line, self.column, self.is_statement))
        return found

    def next_address(self, address: U64) -> U64:
        """That of the first later row in the address's sequence, or 0."""
        checkpoint: I32 = self.maps.find(self.map_number, address)
        if checkpoint < 0:
            return 0
        self.resume(checkpoint)
        while self.next_row() and not self.ends_sequence:
            if self.address > address:
                return self.address
        return 0

    def statements(self, files: Container[int], first: U64, last: U64) -> dict[int, list[int]]:
        """For each of these lines, the addresses at which the compiler recommends a breakpoint."""
        found: dict[int, list[int]] = {}
        self.rewind()
        while self.next_live_row():
            if first <= self.line <= last and self.is_statement and self.file in files:
                found.setdefault(self.line, []).append(self.address)
        return found


class RowScan(Scan):
    """Saves a table's checkpoints."""

    def __init__(self, unit: Unit, table: LineTable) -> None:
        Scan.__init__(self, unit, table.section, table.start, table.end)
        self.table = table

    def move_to(self, window: Section) -> I32:
        self.table.section = window
        return 0

    def run(self) -> I32:
        return self.table.save_checkpoints()

    def move_back(self) -> I32:
        return self.move_to(self.section)
