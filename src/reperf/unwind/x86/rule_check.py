"""Tells without the GIL whether an FDE's rule can be believed, as nearly all can."""

from __future__ import annotations

import cython

from reperf.unwind.arch import X86_64, Architecture, FrameShape
from reperf.unwind.x86 import jumps

if not cython.compiled:
    from reperf.base.lists import WordList
    from reperf.base.types import ALL_BITS, I32, U64
    from reperf.dwarf.cfi.rules import RuleSet
    from reperf.dwarf.cfi.table import CfiTable
    from reperf.unwind.code_reader import CodeReader
    from reperf.unwind.x86.code import CHECK_STEPS, ReturnSearch
    from reperf.unwind.x86.records import RecordSearch

LONGEST_TAIL = jumps.LONGEST_TAIL


class RuleCheck:
    """`entry_rule` is the rule at a function's first instruction."""

    def __init__(
        self, arch: Architecture, reader: CodeReader, rule_set: RuleSet, entry_rule: I32
    ) -> None:
        self.reader = reader
        self.rule_set = rule_set
        self.entry_rule = entry_rule
        self.search = ReturnSearch(reader, arch)
        self.records = RecordSearch(reader, arch)
        self.stack_pointer = arch.stack_pointer
        self.frame_pointer = arch.frame_pointer
        self.scratch_registers = ALL_BITS & ~(1 << arch.stack_pointer | 1 << arch.frame_pointer)
        self.follows_calls = arch is X86_64  # an i386 callee may pop an argument
        loads = jumps.CONTEXT_LOADS[arch.word_size]
        self.context_loads = WordList(int.from_bytes(load, "big") for load in loads)
        self.context_masks = WordList(ALL_BITS >> (64 - 8 * len(load)) for load in loads)

    def may_jump(self, table: CfiTable) -> cython.bint:
        """Whether the last FDE ever takes its CFA from a scratch register, as each jump does."""
        return table.cfa_registers.items[table.fde] & self.scratch_registers != 0

    def may_switch_context(self, offset: U64) -> cython.bint:
        """False spares a call of `jumps.has_switched_context`."""
        start: U64 = offset - min(offset, LONGEST_TAIL)
        return self.reader.has_any(start, offset, self.context_loads, self.context_masks)

    def checks_callers(self, rule: I32) -> cython.bint:
        """Whether a rule that is its FDE's only one may be wrong at a return address too."""
        return rule == self.entry_rule or (self.is_framed(rule) and self.follows_calls)

    def is_framed(self, rule: I32) -> cython.bint:
        return self.rule_set.column(rule) == self.frame_pointer

    def agrees_with_code(
        self, rule: I32, offset: U64, exact: cython.bint, start: U64, end: U64
    ) -> cython.bint:
        """By the code between `start` and `end`. Code that shows nothing agrees."""
        if self.rule_set.flags(rule) or self.rule_set.is_outermost(rule):
            return True
        # Dart gives all its code one such rule, prologues and leaves without a frame too.
        if self.is_framed(rule):
            return not self.records.find_no_record(offset, exact, start, end)
        if self.rule_set.column(rule) != self.stack_pointer:
            return True
        is_entry: cython.bint = rule == self.entry_rule
        past_calls: cython.bint = is_entry and self.follows_calls
        position: U64 = offset if exact else offset + 1
        if not self.search.find_return(position, start, end, past_calls, CHECK_STEPS):
            return True
        if self.search.uses_stack_pointer():
            return self.search.cfa_offset() == self.rule_set.operand(rule)
        return not is_entry

    def found_shape(self, rule: I32) -> FrameShape:
        """The code's own frame, where that has just disagreed with this rule."""
        return self.records.found_shape() if self.is_framed(rule) else self.search.found_shape()
