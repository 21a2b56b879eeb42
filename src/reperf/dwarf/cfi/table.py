"""Runs call-frame instructions. An FDE is run once, when first hit, and all its rows are kept."""

from __future__ import annotations

import logging

import cython

from reperf.errors import CorruptInput, LimitExceeded

if not cython.compiled:
    from reperf.base.borrowed import borrowed, size_of_list
    from reperf.base.cursor import to_signed
    from reperf.base.lists import IntList, WordList, filled_ints, filled_words
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.dwarf.cfi import constants as dw
    from reperf.dwarf.cfi.index import EntryReader, FrameIndex
    from reperf.dwarf.cfi.rules import (
        EXPRESSION,
        OFFSET,
        REGISTER,
        SAME_VALUE,
        SIGNAL_FRAME,
        UNDEFINED,
        VAL_EXPRESSION,
        VAL_OFFSET,
        Row,
        RuleSet,
        column_byte,
    )

log = logging.getLogger(__name__)

INLINE_OPERAND = 0x3F  # the bits of an opcode that may hold an operand
STATE_LIMIT = 256  # how deep DW_CFA_remember_state may nest
FACTOR_LIMIT = 1 << 40
FDE_SIZE_LIMIT = 1 << 20
REGISTER_RULE_LIMIT = 1 << 22  # how many distinct ones a thread may meet


class CfiTable:
    """The rules of one section, as numbers in `rule_set`. It serves one thread."""

    def __init__(self, index: FrameIndex, rule_set: RuleSet) -> None:
        self.index = index
        self.rule_set = rule_set
        self.reader = EntryReader(index.section)
        self.cursor = self.reader.cursor
        self.first_rows = filled_ints(index.starts.count, -1)  # -1 until the entry is decoded
        self.row_ends = filled_ints(index.starts.count, 0)
        # For each entry, a bit for each register from which one of its rows takes the CFA.
        self.cfa_registers = filled_words(index.starts.count, 0)
        self.seen_cfa_registers = 0
        self.row_starts = WordList()
        self.rules = IntList()
        self.row = Row()
        self.initial = Row()
        self.remembered: list[Row] = []
        self.depth = 0
        self.location = 0
        self.fde = -1  # the one in which the last rule was found

    def rule_at(self, address: U64) -> I32:
        """The rule for a link-time address, or -1 if no sound entry covers it."""
        entry: I64 = self.index.find(address)
        if entry >= 0 and self.first_rows.items[entry] < 0:
            try:
                self.decode(entry)
            except LimitExceeded:
                raise
            except CorruptInput as error:
                log.debug("%s", error)
                self.first_rows.items[entry] = 0
        return self.rule_in(entry, address)

    def quick_rule(self, address: U64) -> I32:
        """Like `rule_at`, but needs no GIL. It gives -1 too for damage, and leaves it unsaid."""
        entry: I64 = self.index.find(address)
        if cython.compiled and entry >= 0 and self.first_rows.items[entry] < 0:
            decode_quietly(self, entry)  # noqa: F821
        return self.rule_in(entry, address)

    def rule_in(self, entry: I64, address: U64) -> I32:
        if entry < 0 or self.first_rows.items[entry] < 0:
            return -1
        low: I64 = self.first_rows.items[entry]
        high: I64 = self.row_ends.items[entry]
        if low >= high:
            return -1
        self.fde = entry
        while high - low > 1:
            middle: I64 = (low + high) >> 1
            if self.row_starts.items[middle] <= address:
                low = middle
            else:
                high = middle
        return self.rules.items[low]

    def row_count(self) -> I32:
        """Of `fde`."""
        return self.row_ends.items[self.fde] - self.first_rows.items[self.fde]

    def decode(self, entry: I64) -> I32:
        first_row: I64 = self.rules.count
        self.reader.read_header(self.index.offsets.items[entry])
        self.reader.read_fde()
        instructions: I64 = self.cursor.position
        if self.reader.end - instructions > FDE_SIZE_LIMIT:
            self.reader.fail("an FDE is over {} MiB", FDE_SIZE_LIMIT >> 20)
        self.location = self.reader.start
        self.depth = self.seen_cfa_registers = 0
        self.initial.clear()
        self.row.clear()
        self.row.return_column = self.reader.return_column
        self.row.flags = SIGNAL_FRAME if self.reader.is_signal_frame else 0
        self.cursor.position = self.reader.cie_instructions
        self.run(self.reader.cie_end, False)
        self.initial.copy(self.row)
        self.cursor.position = instructions
        self.run(self.reader.end, True)
        self.move_to(ALL_BITS, True)
        self.first_rows.items[entry] = first_row
        self.row_ends.items[entry] = self.rules.count
        self.cfa_registers.items[entry] = self.seen_cfa_registers
        return 0

    def run(self, end: I64, in_fde: cython.bint) -> I32:
        while self.cursor.position < end:
            opcode: I32 = self.cursor.u8()
            if opcode >= dw.DW_CFA_restore:
                self.restore(opcode & INLINE_OPERAND)
            elif opcode >= dw.DW_CFA_offset:
                offset: I64 = self.read_offset(False, self.reader.data_alignment)
                self.row.put(opcode & INLINE_OPERAND, OFFSET, offset)
            elif opcode >= dw.DW_CFA_advance_loc:
                self.advance(opcode & INLINE_OPERAND, in_fde)
            elif dw.DW_CFA_def_cfa <= opcode <= dw.DW_CFA_def_cfa_expression or opcode in (
                dw.DW_CFA_def_cfa_sf,
                dw.DW_CFA_def_cfa_offset_sf,
            ):
                self.define_cfa(opcode)
            elif opcode == dw.DW_CFA_nop:
                pass
            elif opcode == dw.DW_CFA_advance_loc1:
                self.advance(self.cursor.read_unsigned(1), in_fde)
            elif opcode == dw.DW_CFA_advance_loc2:
                self.advance(self.cursor.read_unsigned(2), in_fde)
            elif opcode == dw.DW_CFA_advance_loc4:
                self.advance(self.cursor.read_unsigned(4), in_fde)
            elif opcode == dw.DW_CFA_set_loc:
                self.move_to(self.reader.read_address(), in_fde)
            elif opcode == dw.DW_CFA_remember_state:
                self.remember_state()
            elif opcode == dw.DW_CFA_restore_state:
                self.restore_state()
            elif opcode == dw.DW_CFA_GNU_args_size:  # it matters only to exception handlers
                self.cursor.uleb()
            elif opcode in (
                dw.DW_CFA_AARCH64_negate_ra_state,
                dw.DW_CFA_AARCH64_negate_ra_state_with_pc,
            ):
                pass  # signatures are stripped from every return address, signed or not
            elif opcode == dw.DW_CFA_AARCH64_set_ra_state:
                self.cursor.uleb()  # how the return address is signed
                self.cursor.sleb()  # and by which instruction
            else:
                self.define_register(opcode)
        if self.cursor.position > end:
            self.reader.fail("an instruction runs past its entry")
        return 0

    def advance(self, delta: U64, in_fde: cython.bint) -> I32:
        return self.move_to((self.location + delta * self.reader.code_alignment) & ALL_BITS, in_fde)

    def move_to(self, location: U64, in_fde: cython.bint) -> I32:
        """Closes the current row."""
        if location < self.location:
            self.reader.fail("rows are out of order")
        if in_fde and location > self.location:
            self.row_starts.append(self.location)
            self.rules.append(self.rule_set.add(self.row))
            self.location = location
            if self.row.cfa_expression < 0 and self.row.cfa_register < 64:
                self.seen_cfa_registers |= cython.cast(U64, 1) << self.row.cfa_register
        if self.rule_set.interner.keys.count > REGISTER_RULE_LIMIT:
            with cython.gil:
                raise LimitExceeded(
                    f"{self.cursor.origin}: over {REGISTER_RULE_LIMIT} distinct register rules"
                )
        return 0

    def define_register(self, opcode: I32) -> I32:
        column: U64 = self.cursor.uleb()
        factor: I64 = self.reader.data_alignment
        if opcode == dw.DW_CFA_offset_extended:
            return self.row.put(column, OFFSET, self.read_offset(False, factor))
        if opcode == dw.DW_CFA_offset_extended_sf:
            return self.row.put(column, OFFSET, self.read_offset(True, factor))
        if opcode == dw.DW_CFA_GNU_negative_offset_extended:
            return self.row.put(column, OFFSET, -self.read_offset(False, factor))
        if opcode == dw.DW_CFA_val_offset:
            return self.row.put(column, VAL_OFFSET, self.read_offset(False, factor))
        if opcode == dw.DW_CFA_val_offset_sf:
            return self.row.put(column, VAL_OFFSET, self.read_offset(True, factor))
        if opcode == dw.DW_CFA_restore_extended:
            return self.restore(column)
        if opcode == dw.DW_CFA_undefined:
            return self.row.put(column, UNDEFINED, 0)
        if opcode == dw.DW_CFA_same_value:
            return self.row.put(column, SAME_VALUE, 0)
        if opcode == dw.DW_CFA_register:
            other: U64 = self.cursor.uleb()
            return self.row.put(column, REGISTER, column_byte(other))
        if opcode == dw.DW_CFA_expression:
            return self.row.put(column, EXPRESSION, self.read_expression())
        if opcode == dw.DW_CFA_val_expression:
            return self.row.put(column, VAL_EXPRESSION, self.read_expression())
        return self.reader.fail("call-frame instruction {:#x} is unknown", opcode)

    def define_cfa(self, opcode: I32) -> I32:
        """An expression leaves the register and offset alone: assembly code goes back to them."""
        if opcode == dw.DW_CFA_def_cfa_expression:
            self.row.cfa_expression = self.read_expression()
        if opcode in (dw.DW_CFA_def_cfa, dw.DW_CFA_def_cfa_register, dw.DW_CFA_def_cfa_sf):
            self.row.cfa_register = self.cursor.uleb()
            self.row.cfa_expression = -1
        if opcode in (dw.DW_CFA_def_cfa, dw.DW_CFA_def_cfa_offset):
            self.row.cfa_offset = self.read_offset(False, 1)
        if opcode in (dw.DW_CFA_def_cfa_sf, dw.DW_CFA_def_cfa_offset_sf):
            self.row.cfa_offset = self.read_offset(True, self.reader.data_alignment)
        return 0

    def restore(self, column: U64) -> I32:
        self.row.put(column, SAME_VALUE, 0)
        if column < cython.cast(U64, self.initial.register_rules.count):
            self.row.register_rules.items[column] = self.initial.register_rules.items[column]
        return 0

    def remember_state(self) -> I32:
        if self.depth == STATE_LIMIT:
            self.reader.fail("more than {} states are remembered", STATE_LIMIT)
        if self.depth == size_of_list(self.remembered):
            with cython.gil:
                self.remembered.append(Row())
        self.depth += 1
        return cython.cast(Row, borrowed(self.remembered, self.depth - 1)).copy(self.row)

    def restore_state(self) -> I32:
        if self.depth == 0:
            self.reader.fail("a state is restored that was never remembered")
        self.depth -= 1
        return self.row.copy(cython.cast(Row, borrowed(self.remembered, self.depth)))

    def read_offset(self, is_signed: cython.bint, factor: I64) -> I64:
        value: I64 = self.cursor.sleb() if is_signed else to_signed(self.cursor.uleb(), 8)
        if not -FACTOR_LIMIT < value < FACTOR_LIMIT:
            self.reader.fail("an offset is too large")
        return value * factor

    def read_expression(self) -> I32:
        with cython.gil:
            return self.rule_set.expressions.add(
                self.cursor.take(self.cursor.uleb()),
                self.cursor.big_endian,
                self.reader.address_size,
            )
