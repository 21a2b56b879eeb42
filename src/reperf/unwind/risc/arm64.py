"""The effects of arm64's instructions."""

from reperf.base.bits import sign_extend
from reperf.unwind.risc.effects import (
    ADD,
    CALL,
    NOTHING,
    SUBTRACT,
    TRAP,
    ZERO,
    Effect,
    assign,
    branch,
    jump,
    transfer,
)

LR, SP = 30, 31  # in most instructions, 31 is the zero register instead
_VECTOR_COUNTS = {0: 4, 2: 4, 4: 3, 6: 3, 7: 1, 8: 2, 10: 2}  # of ld1 to ld4, by opcode


def decode(code: bytes, position: int) -> tuple[Effect, int]:
    word = int.from_bytes(code[:4], "little")
    if word & 0x1C00_0000 == 0x1400_0000:
        return _control(word, position), 4
    if word & 0x0A00_0000 == 0x0800_0000:
        return _memory(word), 4
    return _arithmetic(word) if word >> 16 else TRAP, 4


def _control(word: int, position: int) -> Effect:
    if word & 0x7C00_0000 == 0x1400_0000:  # bl, b
        return CALL if word >> 31 else branch(position + 4 * sign_extend(word, 26))
    if word >> 24 == 0x54 or word & 0x7C00_0000 == 0x3400_0000:  # b.cond, cbz, tbz
        bits = 14 if word & 0x0200_0000 else 19
        return branch(position + 4 * sign_extend(word >> 5, bits), True)
    if word >> 25 == 0x6B:  # br, blr, ret, and those that authenticate
        kind = word >> 21 & 3
        return CALL if kind == 1 else jump(min(word >> 5 & 31, LR), returns=kind == 2)
    return TRAP if word >> 21 in (0x6A1, 0x6A2) else NOTHING  # brk, hlt


def _memory(word: int) -> Effect:
    target, base, is_vector = word & 31, word >> 5 & 31, word >> 26 & 1
    if word & 0xBF80_0000 == 0x0C80_0000:  # ld1 and st1, which then move their base
        if (index := word >> 16 & 31) != 31:
            return assign(base, base, index, ADD)
        return assign(base, base, _VECTOR_COUNTS.get(word >> 12 & 15, 0) * (8 << (word >> 30)))
    if word & 0x3800_0000 == 0x2800_0000:  # a pair
        size = 4 << (word >> 30 if is_vector else word >> 31)
        registers, loads = [target, word >> 10 & 31], word >> 22 & 1
        offset, mode = size * sign_extend(word >> 15, 7), word >> 23 & 3
    elif word & 0x3800_0000 == 0x3800_0000:
        size, registers, loads = 1 << (word >> 30), [target], word >> 22 & 3
        offset, mode = sign_extend(word >> 12, 9), word >> 10 & 3
        if word >> 24 & 1:
            offset, mode = size * (word >> 10 & 0xFFF), 0
        elif word >> 21 & 1:  # a register is the offset
            return assign(target) if loads and not is_vector and target != SP else NOTHING
    else:
        return NOTHING
    registers = [] if is_vector else [ZERO if each == SP else each for each in registers]
    return transfer(loads, registers, base, 0 if mode == 1 else offset, offset * (mode & 1), size)


def _arithmetic(word: int) -> Effect:
    target, source, other, subtracts = word & 31, word >> 5 & 31, word >> 16 & 31, word >> 30 & 1
    if word & 0xBF80_0000 == 0x9100_0000:  # add, sub
        size = (word >> 10 & 0xFFF) << 12 * (word >> 22 & 1)
        return assign(target, source, -size if subtracts else size)
    if word & 0xBFE0_1C00 == 0x8B20_0000:  # the same with a register, in the form that takes sp
        return assign(target, source, other, SUBTRACT if subtracts else ADD)
    if target == SP:  # and, SVE's addvl, and add with a shifted register
        writes = word >> 23 == 0x124 or word >> 21 in (0x21, 0x23, 0x459, 0x659)
        return assign(SP) if writes else NOTHING
    if word & 0xFFE0_FFE0 == 0xAA00_03E0:  # mov
        return assign(target, ZERO if other == SP else other)
    if word & 0x7FE0_0000 == 0x5280_0000:  # movz
        return assign(target, ZERO, word >> 5 & 0xFFFF)
    is_general = word & 0x1C00_0000 == 0x1000_0000 or word & 0x0E00_0000 == 0x0A00_0000
    return assign(target) if is_general and word & 0x1FE0_0000 != 0x1A40_0000 else NOTHING  # ccmp
