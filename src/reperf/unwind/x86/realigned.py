"""GCC's rules for a function that realigns its stack go on past the frame that they describe.

They find the saved registers through the frame pointer, even once that is the caller's again.
"""

from __future__ import annotations

import cython

from reperf.unwind.arch import Architecture

if not cython.compiled:
    from reperf.base.types import I32, U64
    from reperf.dwarf.cfi import constants as dw
    from reperf.dwarf.cfi.rules import EXPRESSION, VAL_OFFSET, RuleSet
    from reperf.unwind.code_reader import CodeReader
    from reperf.unwind.x86.instructions import LEA, LEAVE, POP, Decoder
    from reperf.unwind.x86.path import BP, SP

_EPILOGUE_STEPS = 8  # from the pop of the frame pointer to the move of the stack pointer


class RealignedEpilogue:
    def __init__(self, arch: Architecture, reader: CodeReader, rule_set: RuleSet) -> None:
        self.rule_set = rule_set
        self.instruction = Decoder(reader, arch.word_size)
        self.stack_pointer = arch.stack_pointer
        self.frame_pointer = arch.frame_pointer
        self.word_size = arch.word_size

    def has_popped_pointer(self, rule: I32, offset: U64) -> cython.bint:
        """For the rule of a sampled address."""
        saved: I32 = self.rule_set.register_rule(rule, self.frame_pointer)
        if saved < 0 or self.rule_set.kind(saved) != EXPRESSION:
            return False
        at_pointer = bytes([dw.DW_OP_breg0 + self.frame_pointer, 0])
        expression = self.rule_set.expressions.add(at_pointer, False, self.word_size)
        if self.rule_set.kind(rule) != VAL_OFFSET or self.rule_set.operand(saved) != expression:
            return False
        return self.rule_set.column(rule) == self.stack_pointer or self.leaves_next(offset)

    def leaves_next(self, offset: U64) -> cython.bint:
        """Whether the stack pointer goes back to the old stack before the other is popped."""
        for _ in range(_EPILOGUE_STEPS):
            if not self.instruction.decode(offset) or self.instruction.is_branch():
                break
            opcode: I32 = self.instruction.opcode
            if opcode == LEAVE or (opcode == POP + BP and self.instruction.opcode_register() == BP):
                break
            if opcode == LEA and self.instruction.reg == SP:
                return self.instruction.base not in (SP, BP)
            offset = self.instruction.end
        return False
