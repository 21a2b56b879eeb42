"""Applies any rule in full: from one frame's registers to its caller's."""

from __future__ import annotations

import cython

from reperf.unwind.arch import Architecture

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, I64, U64
    from reperf.dwarf.cfi.expression import COLUMNS, DONE, FAILED, PAST_STACK_COPY, FrameState
    from reperf.dwarf.cfi.rules import (
        BY_CODE,
        EXPRESSION,
        GUESS,
        OFFSET,
        REGISTER,
        SIGNAL_FRAME,
        UNDEFINED,
        VAL_EXPRESSION,
        VAL_OFFSET,
        RuleSet,
    )

FARTHEST_FRAME = 1 << 17  # an address this far up from the stack pointer is not on that stack
CALL_ALIGNMENT = 16  # of the stack pointer, on x86-64
RECORD_SIZE = 16  # of a frame record there


class Stepper:
    def __init__(self, arch: Architecture, rule_set: RuleSet, state: FrameState) -> None:
        self.rule_set = rule_set
        self.state = state
        self.stack_column = arch.stack_pointer
        self.pointer_column = arch.frame_pointer
        self.cfa_bias = arch.cfa_bias
        self.frame_record_floats = arch.frame_record_floats
        self.changed = IntList()
        self.new_values = WordList()
        self.stack_pointer_is_rough = False  # past arm64's frame record, it is a lower bound
        self.rule_flags = 0
        self.cfa = 0
        self.return_address = 0

    def find_return_address(self, rule: I32) -> I32:
        """If DONE, sets `return_address`, `cfa` and `rule_flags`. No register changes."""
        self.rule_flags = self.rule_set.flags(rule)
        column: I32 = self.rule_set.return_column(rule)
        register_rule: I32 = self.rule_set.register_rule(rule, column)
        if column >= COLUMNS or self.state.fetch(self.stack_column) != DONE:
            return FAILED
        old_stack: U64 = self.state.value
        status: I32 = self.find_cfa(rule)
        if status == DONE and self.rule_flags & GUESS:
            aligned: cython.bint = self.cfa & (self.state.word_size - 1) == 0
            if not aligned or self.cfa < old_stack or self.cfa - old_stack > FARTHEST_FRAME:
                return FAILED
        if status == DONE:
            status = self.recover(register_rule) if register_rule >= 0 else self.state.fetch(column)
        if status != DONE:
            return self.cause_of(status)
        self.return_address = self.state.value
        return DONE

    def step(self, rule: I32) -> I32:
        """Follows `find_return_address`. If DONE, the registers are now the caller's."""
        column: I32 = self.rule_set.return_column(rule)
        register_rule: I32 = self.rule_set.register_rule(rule, column)
        old_stack: U64 = self.state.registers.items[self.stack_column]
        self.stack_pointer_is_rough = (
            self.frame_record_floats and self.rule_set.flags(rule) == GUESS
        )
        self.restore_registers(rule)
        if self.rule_flags & SIGNAL_FRAME:  # the handler may have run on a stack of its own
            return DONE
        self.state.forget(column)  # the call overwrote what the caller had there
        new_stack: U64 = self.state.registers.items[self.stack_column]
        from_register: cython.bint = (
            register_rule < 0 or self.rule_set.kind(register_rule) == REGISTER
        )
        # Only a sampled function may borrow its caller's frame, so this cannot repeat.
        may_stay: cython.bint = from_register or (
            self.rule_flags & BY_CODE != 0 and self.rule_set.operand(register_rule) >= 0
        )
        return DONE if new_stack > old_stack or (may_stay and new_stack == old_stack) else FAILED

    def find_cfa(self, rule: I32) -> I32:
        column: I32 = self.rule_set.column(rule)
        offset: I64 = self.rule_set.operand(rule)
        status: I32
        if self.stack_pointer_is_rough and column == self.stack_column:
            # The frame pointer points at where it was saved, which the rule ties to the CFA.
            register_rule: I32 = self.rule_set.register_rule(rule, self.pointer_column)
            if register_rule < 0 or self.rule_set.kind(register_rule) != OFFSET:
                return FAILED
            column = self.pointer_column
            offset = -self.rule_set.operand(register_rule)
            self.rule_flags |= GUESS
        if self.rule_set.kind(rule) == VAL_EXPRESSION:
            status = self.rule_set.expressions.evaluate(offset, self.state, False, 0)
            offset = 0
        else:
            status = self.state.fetch(column)
        self.cfa = (self.state.value + offset) & self.state.word_mask
        return status

    def recover(self, register_rule: I32) -> I32:
        """Leaves the caller's value of the register in `state.value`."""
        kind: I32 = self.rule_set.kind(register_rule)
        operand: I64 = self.rule_set.operand(register_rule)
        if kind == UNDEFINED:
            return FAILED
        if kind == REGISTER:
            return self.state.fetch(operand)
        if kind in (OFFSET, VAL_OFFSET):
            self.state.value = (self.cfa + operand) & self.state.word_mask
        else:
            status: I32 = self.rule_set.expressions.evaluate(operand, self.state, True, self.cfa)
            if status != DONE:
                return status
        if kind in (OFFSET, EXPRESSION):
            return self.state.load(self.state.value, self.state.word_size)
        return DONE

    def restore_registers(self, rule: I32) -> I32:
        """Every register rule reads the old values, so the new ones are stored only at the end."""
        known: U64 = self.state.known
        index: I64
        self.changed.count = self.new_values.count = 0
        self.changed.append(self.stack_column)
        self.new_values.append((self.cfa - self.cfa_bias) & self.state.word_mask)
        register_rule: I32 = self.rule_set.next_register_rule(rule)
        while register_rule >= 0:
            column: I32 = self.rule_set.column(register_rule)
            bit: U64 = cython.cast(U64, 1) << column
            status: I32 = self.recover(register_rule)
            if status == DONE:
                self.changed.append(column)
                self.new_values.append(self.state.value)
                known |= bit
            # A slot below the sampled stack pointer has been popped back into its register.
            elif column != self.stack_column and (
                status != FAILED or self.rule_set.kind(register_rule) != OFFSET
            ):
                known &= ~bit
            register_rule = self.rule_set.next_register_rule(register_rule)
        for index in range(self.changed.count):
            self.state.registers.items[self.changed.items[index]] = self.new_values.items[index]
        self.state.known = known
        return DONE

    def cause_of(self, status: I32) -> I32:
        """Why a step failed. If the stack pointer has left the copy, that is the cause."""
        if self.state.load(self.state.registers.items[self.stack_column], 1) != DONE:
            return PAST_STACK_COPY
        return status
