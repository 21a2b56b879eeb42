"""Tells that an FDE's rule holds at a sampled address, so that `risc/` need not search the code.

That search takes a hundred times as long, and few addresses lie in a prologue or an epilogue.
"""

from __future__ import annotations

import cython

from reperf.unwind.arch import ARM64, Architecture

if not cython.compiled:
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.dwarf.cfi.rules import OFFSET, RuleSet
    from reperf.dwarf.cfi.table import CfiTable
    from reperf.unwind.code_reader import CodeReader

FP = 29
LR = 30
SP = 31
STEP_LIMIT = 512


def signed_field(word: I64, shift: I32, bits: I32) -> I64:
    half: I64 = 1 << (bits - 1)
    return (((word >> shift) & (2 * half - 1)) ^ half) - half


def branch_distance(word: I64) -> I64:
    """Of arm64's b, b.cond, cbz and tbz. It is 0 for other instructions."""
    if word >> 26 == 5:
        return 4 * signed_field(word, 0, 26)
    if word >> 24 == 0x54 or word & 0x7C00_0000 == 0x3400_0000:
        return 4 * signed_field(word, 5, 14 if word & 0x0200_0000 else 19)
    return 0


def may_change_frame(word: I64) -> cython.bint:
    """Whether one of arm64's instructions may move sp, or save or set the link register."""
    if word & 0x0A00_0000 == 0x0800_0000:  # loads and stores
        is_pair: cython.bint = word & 0x3800_0000 == 0x2800_0000
        is_single: cython.bint = word & 0x3800_0000 == 0x3800_0000
        moves: cython.bint = word & 0x0120_0400 == 0x400 if is_single else word & 0x0080_0000 != 0
        has_link: cython.bint = word & 31 == LR or (is_pair and (word >> 10) & 31 == LR)
        return (moves and (word >> 5) & 31 == SP) or (has_link and not word & 0x0400_0000)
    if word & 0x0E00_0000 == 0x0E00_0000:  # floating point and NEON
        return False
    if word & 31 == SP:  # in comparisons, it is the zero register
        return not word & 0x2000_0000 and word >> 24 != 0xD5  # hints
    return word & 31 == LR


class Bodies:
    def __init__(self, arch: Architecture, reader: CodeReader, rule_set: RuleSet) -> None:
        self.reader = reader
        self.rule_set = rule_set
        self.stack_column = arch.stack_pointer
        self.is_arm64 = arch is ARM64

    def is_empty(self, rule: I32) -> cython.bint:
        return self.rule_set.column(rule) == self.stack_column and self.rule_set.operand(rule) == 0

    def describes_epilogue(self, table: CfiTable) -> cython.bint:
        """If the table's last FDE does, it holds at every instruction."""
        row: I64
        for row in range(table.first_rows.items[table.fde] + 1, table.row_ends.items[table.fde]):
            is_gone: cython.bint = self.is_empty(table.rules.items[row])
            if is_gone and not self.is_empty(table.rules.items[row - 1]):
                return True
        return False

    def confirms(self, rule: I32, offset: U64, start: U64, end: U64) -> cython.bint:
        """Whether a path through the FDE's code leads to a place where the rule plainly holds."""
        if not self.is_arm64:
            return False
        is_saved: cython.bint = self.rule_set.register_rule(rule, LR) >= 0
        is_frameless: cython.bint = self.is_empty(rule) and not is_saved
        way_out: U64 = 0  # of a loop: the farthest target of a branch that was not taken
        risen: I64 = 0
        for _ in range(STEP_LIMIT):
            word: I64 = self.word_at(offset)
            distance: I64 = branch_distance(word)
            target: U64 = (offset + cython.cast(U64, distance)) & ALL_BITS
            if not start <= offset < end or word == 0xD65F_03C0:  # a tail call, or ret
                return is_frameless and risen == 0
            if word >> 26 == 0x25 or word >> 10 == 0x35_8FC0:  # bl, blr
                return is_saved and risen == 0
            if word >> 26 == 5:  # b
                offset = way_out if distance < 0 and way_out > offset else target
                continue
            if distance:
                way_out = max(way_out, target)
            elif word & 0xFFC0_03FF == 0x9100_03FF:  # add sp, sp
                risen += (word >> 10) & 0xFFF
            elif word >> 25 == 0x6B or word >> 16 == 0 or word >> 21 == 0x6A1:  # br, udf, brk
                return False
            elif may_change_frame(word):
                return is_saved and self.restores_link(rule, word, risen)
            offset = (offset + 4) & ALL_BITS
        return False

    def restores_link(self, rule: I32, word: I64, risen: I64) -> cython.bint:
        """Whether this loads the link register from where the rule has it."""
        slot: I64
        if word & 0xFE40_03E0 == 0xA840_03E0 and (word >> 10) & 31 == LR:  # ldp x, x30, [sp]
            slot = 8 + 8 * signed_field(word, 15, 7) if word & 0x0100_0000 else 8
            if self.rule_set.column(rule) == FP:
                return word & 31 == FP
        elif word & 0xFE40_03FF == 0xA840_03FE:  # ldp x30, x, [sp]
            slot = 8 * signed_field(word, 15, 7) if word & 0x0100_0000 else 0
        elif word & 0xFFC0_03FF == 0xF940_03FE:  # ldr x30, [sp, #n]
            slot = 8 * ((word >> 10) & 0xFFF)
        elif word & 0xFFE0_0FFF == 0xF840_07FE:  # ldr x30, [sp], #n
            slot = 0
        else:
            return False
        saved: I32 = self.rule_set.register_rule(rule, LR)
        return (
            self.rule_set.column(rule) == SP
            and self.rule_set.kind(saved) == OFFSET
            and self.rule_set.operand(rule) + self.rule_set.operand(saved) == risen + slot
        )

    def word_at(self, offset: U64) -> I64:
        word: I64 = 0
        index: I64
        for index in range(4):
            byte: I64 = self.reader.byte((offset + index) & ALL_BITS) & 0xFF
            word |= byte << (8 * index)
        return word
