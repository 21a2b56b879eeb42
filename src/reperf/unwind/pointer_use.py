"""What the function at an address does with the frame pointer, by its rule and its code."""

from __future__ import annotations

import cython

from reperf.unwind import runtimes
from reperf.unwind.arch import Architecture
from reperf.unwind.outcome import StopReason

if not cython.compiled:
    from reperf.base.types import I32, U64
    from reperf.dwarf.cfi.rules import (
        EXPRESSION,
        GUESS,
        OFFSET,
        SIGNAL_FRAME,
        VAL_EXPRESSION,
        RuleSet,
    )
    from reperf.unwind.base import OTHER_STACK, ROOT
    from reperf.unwind.object_rules import NONE, STOP, ObjectRules
    from reperf.unwind.rule_cache import MISSING, NO_CALL, RuleCache

# What a frame does with the frame pointer.
NOT_YET_KNOWN = 0
KEEPS = 1
MAY_KEEP = 2  # no table says, as for JIT code
NO_BINARY = 3  # so nothing after it can be judged
IS_OUTERMOST = 4  # or as good as: it calls `main`, or a thread's first function
LEAVES = 5  # it is still that of a caller
INTERRUPTS = 6  # it leaves it, and the next address need follow no call
REUSES = 7  # it holds other data
NO_FRAME = 8  # the address is no return address
JUMPS = 9  # a non-local jump is overwriting its frame record, or is yet to restore the register

NON_LOCAL_JUMP = StopReason.NON_LOCAL_JUMP.value


class PointerUse:
    def __init__(self, arch: Architecture, cache: RuleCache) -> None:
        self.cache = cache
        self.rule_set: RuleSet = cache.rule_set
        self.word_size = arch.word_size
        self.pointer_column = arch.frame_pointer
        self.frame_record_floats = arch.frame_record_floats
        self.stack_column = arch.stack_pointer

    def find(self, entry: I32) -> I32:
        if self.cache.flags.items[entry] & NO_CALL:
            return NO_FRAME
        if self.cache.flags.items[entry] & MISSING:
            return NO_BINARY
        rule: I32 = self.cache.rules.items[entry]
        if rule == STOP - NON_LOCAL_JUMP:
            return JUMPS
        if rule == STOP - ROOT or (rule >= 0 and self.rule_set.is_outermost(rule)):
            return IS_OUTERMOST
        if rule >= 0 and self.rule_set.column(rule) == self.pointer_column:
            return MAY_KEEP if self.rule_set.flags(rule) & GUESS else KEEPS
        return self.find_in(cython.cast(ObjectRules, self.cache.rules_of(entry)), entry, rule)

    def find_in(self, rules: ObjectRules, entry: I32, rule: I32) -> I32:
        """For a frame whose CFA does not follow from the frame pointer."""
        offset: U64 = self.cache.offset_of(entry)
        table_rule: I32 = rules.quick_table_rule(offset)
        if table_rule < 0:
            with cython.gil:
                table_rule = rules.table_rule(offset, self.cache.is_exact(entry))
        if rule < 0 and rules.is_go:  # it switches stacks here
            rule = table_rule
        # OCaml's entry saves the register, and leaves it alone. On x86, code is left with no rule
        # only if it speaks against a frame pointer.
        elif rule == STOP - OTHER_STACK or (rule == NONE and rules.reads_x86):
            return LEAVES
        if rule < 0:
            return MAY_KEEP
        if self.rule_set.flags(rule) & SIGNAL_FRAME:
            return INTERRUPTS
        if table_rule >= 0 and self.rule_set.column(table_rule) == self.pointer_column:
            return LEAVES  # the code has yet to do what its table says
        saved: I32 = self.rule_set.register_rule(rule, self.pointer_column)
        if saved >= 0 and self.rule_set.kind(saved) == EXPRESSION:  # a realigned stack
            return KEEPS
        if self.rule_set.kind(rule) == VAL_EXPRESSION and self.rule_set.flags(rule) & GUESS:
            return LEAVES if saved < 0 else REUSES  # its record, if any, lies above the realignment
        if self.has_frame_record(rule, saved):
            if self.rule_set.flags(rule) & GUESS:
                return MAY_KEEP
            if rules.is_go or self.frame_record_floats:
                return KEEPS
        is_on_stack_pointer: cython.bint = self.rule_set.column(rule) == self.stack_column
        if rule == rules.entry_rule or (
            is_on_stack_pointer and self.rule_set.operand(rule) <= self.word_size
        ):
            return LEAVES
        # Assembly, and OCaml's compiler, may set the frame pointer and not say so.
        if rules.reads_x86 and rules.fde_rows > 0:
            start: U64 = rules.fde_start
            end: U64 = rules.fde_end
            if self.cache.is_exact(entry) and rules.entry_search.is_landing(offset, start, end):
                return JUMPS
            if rules.entry_search.keeps_pointer(offset, start, end):
                return KEEPS
        if self.rule_set.kind(rule) == VAL_EXPRESSION:
            with cython.gil:
                if runtimes.function_name(rules.code, offset) == runtimes.SBCL_ENTRY:
                    return MAY_KEEP
        return LEAVES if saved < 0 else REUSES

    def has_frame_record(self, rule: I32, saved: I32) -> cython.bint:
        """Whether the frame pointer is saved right below the return address."""
        returned: I32 = self.rule_set.register_rule(rule, self.rule_set.return_column(rule))
        return (
            min(saved, returned) >= 0
            and self.rule_set.kind(saved) == self.rule_set.kind(returned) == OFFSET
            and self.rule_set.operand(returned) - self.rule_set.operand(saved) == self.word_size
        )
