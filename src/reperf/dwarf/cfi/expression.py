"""The DWARF expressions of call-frame rules: decoded once, then evaluated without the GIL."""

from __future__ import annotations

import cython

from reperf.dwarf.cfi.expression_code import decode_expression, encode_load

if not cython.compiled:
    from reperf.base.cursor import Cursor, to_signed
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.dwarf.cfi import constants as dw
    from reperf.dwarf.cfi.expression_code import MALFORMED

COLUMNS = 48  # higher registers are vector ones, which no frame is found through
STACK_LIMIT = 64
STEP_LIMIT = 20_000  # for all the expressions of one sample

# How a read or an evaluation ends.
DONE = 0
PAST_STACK_COPY = 1
FAILED = 2


class FrameState:
    """The registers of one frame, and the stack copy. A read leaves its result in `value`."""

    def __init__(self, memory: Cursor, word_size: int) -> None:
        self.registers = WordList([0] * COLUMNS)
        self.memory = memory
        self.word_size = word_size
        self.word_mask = (1 << 8 * word_size) - 1
        self.value = 0
        self.missed = 0  # the last address that was asked for, and lay outside the copy
        self.begin(0, 0, 0)

    def begin(self, stack_address: U64, stack_start: I64, stack_size: I64) -> I32:
        """Starts a sample, whose stack copy lies at `stack_start` in `memory`."""
        self.known = 0  # one bit a register
        self.stack_address = stack_address
        self.stack_start = stack_start
        self.stack_size = stack_size
        self.steps_left = STEP_LIMIT
        return 0

    def load(self, address: U64, size: I32) -> I32:
        if address < self.stack_address:
            self.missed = address
            return FAILED
        distance: U64 = address - self.stack_address
        if self.stack_size < size or distance > cython.cast(U64, self.stack_size - size):
            self.missed = address
            return PAST_STACK_COPY
        self.value = self.memory.unsigned_at(self.stack_start + distance, size)
        return DONE

    def assign(self, column: I32, value: U64) -> I32:
        self.registers.items[column] = value
        self.known |= cython.cast(U64, 1) << column
        return 0

    def forget(self, column: I32) -> I32:
        self.known &= ~(cython.cast(U64, 1) << column)
        return 0

    def fetch(self, column: I32) -> I32:
        if column >= COLUMNS or not (self.known >> column) & 1:
            return FAILED
        self.value = self.registers.items[column]
        return DONE


class Expressions:
    """Numbers each distinct expression. It holds scratch space, so it serves one thread."""

    def __init__(self) -> None:
        self.numbers: dict[tuple[bytes, bool, int], int] = {}
        self.operations = IntList()
        self.operands = WordList()
        self.stack = WordList([0] * (STACK_LIMIT + 1))

    def add(self, code: bytes, big_endian: bool, word_size: int) -> int:
        key = (code, big_endian, word_size)
        if key not in self.numbers:
            self.numbers[key] = self.operations.count
            for operation, operand in decode_expression(code, big_endian, word_size):
                self.operations.append(operation)
                self.operands.append(operand)
        return self.numbers[key]

    def add_load(self, register: int, slot: int, addend: int) -> int:
        """The 64-bit word at an offset from a register, plus a constant."""
        return self.add(encode_load(register, slot, addend), False, 8)

    def evaluate(self, number: I32, state: FrameState, push: cython.bint, pushed: U64) -> I32:
        """Runs an expression, on a stack that starts with `pushed` if `push` is set."""
        position: I64 = number
        status: I32
        self.stack.items[0] = pushed
        self.stack.count = 1 if push else 0
        while state.steps_left > 0 and self.stack.count < STACK_LIMIT:
            state.steps_left -= 1
            operation: I32 = self.operations.items[position]
            operand: U64 = self.operands.items[position]
            top: I64 = self.stack.count - 1
            position += 1
            if operation == dw.DW_OP_const8u:
                self.stack.append(operand & state.word_mask)
            elif operation == dw.DW_OP_regx:
                if state.fetch(operand) != DONE:
                    return FAILED
                self.stack.append(state.value)
            elif operation == dw.DW_OP_skip:
                position = number + operand
            elif top < 0 or operation == MALFORMED:
                return FAILED
            elif operation == dw.DW_OP_stack_value:  # it also closes every expression
                state.value = self.stack.items[top]
                return DONE
            elif operation == dw.DW_OP_bra:
                self.stack.count = top
                if self.stack.items[top]:
                    position = number + operand
            elif operation == dw.DW_OP_deref_size:
                status = state.load(self.stack.items[top], operand)
                if status != DONE:
                    return status
                self.stack.items[top] = state.value & state.word_mask
            elif operation == dw.DW_OP_abs:
                self.stack.items[top] = magnitude(self.stack.items[top], state.word_size)
            elif operation <= dw.DW_OP_rot:
                if self.rearrange(operation, operand) != DONE:
                    return FAILED
            else:
                right: U64 = self.stack.items[top]
                if top < 1 or (right == 0 and operation in (dw.DW_OP_div, dw.DW_OP_mod)):
                    return FAILED
                result: U64 = combine(operation, self.stack.items[top - 1], right, state.word_size)
                self.stack.items[top - 1] = result & state.word_mask
                self.stack.count = top
        return FAILED

    def rearrange(self, operation: I32, operand: U64) -> I32:
        """`operand` is how far below the top the operation reaches."""
        top: I64 = self.stack.count - 1
        lowest: I64 = top - cython.cast(I64, operand)
        if lowest < 0:
            return FAILED
        if operation == dw.DW_OP_drop:
            self.stack.count = top
        elif operation == dw.DW_OP_pick:
            self.stack.append(self.stack.items[lowest])
        else:  # swap and rot both sink the top value
            sinking: U64 = self.stack.items[top]
            while top > lowest:
                self.stack.items[top] = self.stack.items[top - 1]
                top -= 1
            self.stack.items[lowest] = sinking
        return DONE


def magnitude(value: U64, size: I32) -> U64:
    if to_signed(value, size) < 0:
        return (~value + 1) & (ALL_BITS >> (64 - 8 * size))
    return value


def combine(operation: I32, left: U64, right: U64, size: I32) -> U64:
    """An operation on two words. The caller cuts the result to the word's size."""
    signed_left: I64 = to_signed(left, size)
    signed_right: I64 = to_signed(right, size)
    if operation == dw.DW_OP_and:
        return left & right
    if operation == dw.DW_OP_div:
        quotient: U64 = magnitude(left, size) // magnitude(right, size)
        return ~quotient + 1 if (signed_left < 0) != (signed_right < 0) else quotient
    if operation == dw.DW_OP_minus:
        return left - right
    if operation == dw.DW_OP_mod:
        return left % right
    if operation == dw.DW_OP_mul:
        return left * right
    if operation == dw.DW_OP_or:
        return left | right
    if operation == dw.DW_OP_plus:
        return left + right
    if operation == dw.DW_OP_shl:
        return left << right if right < 64 else 0
    if operation == dw.DW_OP_shr:
        return left >> right if right < 64 else 0
    if operation == dw.DW_OP_shra:
        return signed_left >> (right if right < 64 else 63)
    if operation == dw.DW_OP_xor:
        return left ^ right
    holds: cython.bint
    if operation == dw.DW_OP_eq:
        holds = left == right
    elif operation == dw.DW_OP_ge:
        holds = signed_left >= signed_right
    elif operation == dw.DW_OP_gt:
        holds = signed_left > signed_right
    elif operation == dw.DW_OP_le:
        holds = signed_left <= signed_right
    elif operation == dw.DW_OP_lt:
        holds = signed_left < signed_right
    else:
        holds = left != right
    return 1 if holds else 0
