"""The effects of ARM's and Thumb's instructions."""

import struct

from reperf.base.bits import arm_immediate, rotate_right, sign_extend
from reperf.dwarf.cfi.exidx import LR, SP
from reperf.unwind.risc.effects import (
    ADD,
    CALL,
    NOTHING,
    PC,
    SUBTRACT,
    TRAP,
    UNKNOWN,
    ZERO,
    Effect,
    assign,
    branch,
    jump,
    transfer,
)

VOTING_SIZE = 48  # bytes on either side
_VOTE_LIMIT = 6
_ALWAYS, _CARRY_SET = 0xE, 2  # conditions; memset has long runs of the second


def is_arm(before: bytes, after: bytes) -> bool:
    """A sample does not say which instruction set runs, so the words on either side vote."""
    total = sum(map(_vote, after[3:4]))
    total += b"\xe8" <= after[3:4] <= b"\xee"  # in the other words, this may be half of a Thumb one
    for side in (before[3::4], after[7::4][::-1]):
        votes = 0
        for byte in side:  # the limit keeps a neighbouring function from outvoting this one
            votes = max(-_VOTE_LIMIT, min(votes + _vote(byte), _VOTE_LIMIT))
        total += votes
    return total > 0


def _vote(top_byte: int) -> int:
    if 0xE0 <= top_byte <= 0xE5:  # unconditional arithmetic, loads and stores
        return 2
    if 0xF2 <= top_byte <= 0xF4:  # NEON
        return 1
    is_branch, is_constant = top_byte & 15 == 10, not top_byte
    return 0 if is_branch or is_constant or top_byte >> 4 in (_ALWAYS, _CARRY_SET) else -1


def decode_arm(code: bytes, position: int) -> tuple[Effect, int]:
    word = int.from_bytes(code[:4], "little")
    effect = _arm(word, position)
    if word >> 28 < _ALWAYS and any(operation[1] in (SP, PC) for operation in effect.operations):
        effect = effect._replace(is_conditional=True)
    return effect, 4


def decode_thumb(code: bytes, position: int) -> tuple[Effect, int]:
    first, second, third = struct.unpack_from("<3H", code)
    if first < 0xE800:
        return _narrow(first, position), 2
    if first == 0xE8DF and second >> 5 == 0x780:  # tbh and tbb: the first case will do
        return branch(position + 4 + 2 * (third if second & 0x10 else third & 0xFF)), 4
    return _wide(first << 16 | second, position), 4


def _target(bits: int) -> int:
    return PC if bits & 15 == 15 else bits & 15


def _source(bits: int) -> int:
    return UNKNOWN if bits & 15 == 15 else bits & 15


def _words(loads: int, registers: list[int], base: int, at: int, moves: int = 0) -> Effect:
    effect = transfer(loads, registers, base, at, moves, 4)
    return effect._replace(returns=base == SP)


def _indexed(word: int, registers: list[int], size: int, bits: int) -> Effect:
    """`bits` say whether the offset applies before the access, is added, and is written back."""
    offset = size if bits & 2 else -size
    at, moves = offset if bits & 4 else 0, offset if bits & 1 or not bits & 4 else 0
    return _words(word >> 20 & 1, registers, _source(word >> 16), at, moves)


def _index_bits(word: int) -> int:
    return word >> 22 & 6 | word >> 21 & 1


def _listed(mask: int) -> list[int]:
    return [_target(number) for number in range(16) if mask >> number & 1]


def _shared(word: int) -> Effect:
    """ldm, stm, vldm and vstm, which both instruction sets encode alike."""
    base, is_up, writes_back = _source(word >> 16), word >> 23 & 1, word >> 21 & 1
    is_vector = word >> 26 & 1
    registers = [] if is_vector else _listed(word)
    size = 4 * (word & 0xFF if is_vector else len(registers))
    at = (0 if is_up else -size) + 4 * (word >> 24 & 1 == is_up)
    return _words(word >> 20 & 1, registers, base, at, (size if is_up else -size) * writes_back)


def _vector_transfer(word: int) -> Effect:
    """vld1 and the like. Unless the last field is 15, the base moves."""
    return NOTHING if word & 15 == 15 else assign(_source(word >> 16))


def _arm(word: int, position: int) -> Effect:
    target, source, group = _target(word >> 12), _source(word >> 16), word >> 25 & 7
    if group == 5:  # blx, bl, b
        is_call = word >> 28 == 15 or word >> 24 & 1
        return CALL if is_call else branch(position + 8 + 4 * sign_extend(word, 24))
    if word >> 28 == 15:
        return _vector_transfer(word) if word & 0x0F10_0000 == 0x0400_0000 else NOTHING
    if word & 0x0FFF_FFD0 == 0x012F_FF10:  # blx, bx
        return CALL if word & 0x20 else jump(_source(word), returns=word & 15 == LR)
    if word & 0x0FF0_00F0 == 0x07F0_00F0:  # udf
        return TRAP
    if group in (4, 6):
        return _shared(word)
    if group == 2:  # ldr, str
        return _indexed(word, [target], word & 0xFFF, _index_bits(word))
    if word & 0x0E50_00D0 == 0x0040_00D0:  # ldrd and strd, which have another bit for a load
        pair, size = [target, _target((word >> 12) + 1)], word >> 4 & 0xF0 | word & 15
        return _indexed(word | (~word & 0x20) << 15, pair, size, _index_bits(word))
    if group == 7:  # coprocessors
        return NOTHING
    if group == 3 and word & 0x10:  # bit fields and packed arithmetic
        return NOTHING if target == PC else assign(target)
    if group == 3 or word & 0x0E00_0090 == 0x90:  # the other loads and stores, and mul
        return assign(target) if word >> 20 & 1 else NOTHING
    if word & 0x0FF0_0000 == 0x0300_0000:  # movw
        return assign(target, ZERO, word >> 4 & 0xF000 | word & 0xFFF)
    opcode = word >> 21 & 15
    if opcode >> 2 == 2:  # comparisons and hints, but for movt
        return assign(target) if word & 0x0FF0_0000 == 0x0340_0000 else NOTHING
    if group == 1 and opcode in (2, 4, 13):  # sub, add, mov
        size = arm_immediate(word)
        return assign(target, ZERO if opcode == 13 else source, -size if opcode == 2 else size)
    if group == 0 and not word & 0xFF0 and opcode == 13:
        return assign(target, _source(word))._replace(returns=word & 15 == LR)
    if group == 0 and not word & 0xFF0 and opcode in (2, 4):
        return assign(target, source, _source(word), SUBTRACT if opcode == 2 else ADD)
    return assign(target)


def _narrow(half: int, position: int) -> Effect:
    low, high, byte = half & 7, half >> 8 & 7, half & 0xFF
    if half & 0xF600 == 0xB400:  # pop, push
        if half & 0x800:
            return _shared(0x08BD_0000 | byte | (half & 0x100) << 7)
        return _shared(0x092D_0000 | byte | (half & 0x100) << 6)
    if half >> 8 == 0xB0:
        return assign(SP, SP, (-4 if half & 0x80 else 4) * (half & 0x7F))
    if half >> 8 == 0x47:  # blx, bx
        return CALL if half & 0x80 else jump(_source(half >> 3), returns=half == 0x4770)
    if half >> 8 in (0x44, 0x46):  # add and mov, for any registers
        target, source = _target(half >> 4 & 8 | low), _source(half >> 3)
        if half >> 8 == 0x46:
            return assign(target, source)._replace(returns=source == LR)
        return assign(target, UNKNOWN if target == PC else target, source, ADD)
    if 0xD000 <= half < 0xDE00:
        return branch(position + 4 + 2 * sign_extend(half, 8), True)
    if half & 0xF500 == 0xB100:  # cbz, cbnz
        return branch(position + 4 + (half >> 3 & 0x40 | half >> 2 & 0x3E), True)
    if half >> 10 == 7:  # adds and subs with three bits
        return assign(low, half >> 3 & 7, (-1 if half & 0x200 else 1) * (half >> 6 & 7))
    match half >> 11:
        case 0x1C:
            return branch(position + 4 + 2 * sign_extend(half, 11))
        case 0x15:
            return assign(high, SP, 4 * byte)
        case 0x12 | 0x13:
            return _words(half & 0x800, [high], SP, 4 * byte)
        case 4:  # movs
            return assign(high, ZERO, byte)
        case 6 | 7:  # adds, subs
            return assign(high, high, -byte if half & 0x800 else byte)
        case 9 | 0x14:  # ldr and adr, from pc
            return assign(high)
        case 0 | 1 | 2 | 3 | 8 | 0xB | 0xD | 0xF | 0x11 if half >> 8 not in (0x42, 0x45):  # no cmp
            return assign(low)
    return TRAP if half >> 8 == 0xDE else NOTHING  # udf


def _wide(word: int, position: int) -> Effect:
    """The first halfword is the upper half of `word`."""
    if word & 0xF800_8000 == 0xF000_8000:
        return _wide_branch(word, position)
    if word & 0xFE40_0000 == 0xE800_0000 or word >> 25 == 0x76:
        return _shared(word)
    first, target, source = _target(word >> 12), word >> 8 & 15, _source(word >> 16)
    if word >> 25 == 0x74 and word & 0x0120_0000:  # ldrd, strd
        return _indexed(word, [first, _target(target)], 4 * (word & 0xFF), _index_bits(word))
    if word & 0xFF60_0000 == 0xF840_0000:  # ldr, str
        if word & 0x0080_0000:
            return _indexed(word, [first], word & 0xFFF, 6)
        if word & 0x800:
            return _indexed(word, [first], word & 0xFF, word >> 8 & 7)
        return assign(first) if word >> 20 & 1 else NOTHING
    if word & 0xFF10_0000 == 0xF900_0000:
        return _vector_transfer(word)
    if word >> 25 == 0x7C:  # bytes and halfwords, and pld
        return assign(first) if word >> 20 & 1 and first != PC else NOTHING
    if target == 15 or word >> 25 not in (0x75, 0x78, 0x79, 0x7A, 0x7B, 0x7D):
        return NOTHING  # comparisons, and all that is no arithmetic
    size = word >> 15 & 0x800 | word >> 4 & 0x700 | word & 0xFF
    if word & 0xFBF0_0000 == 0xF240_0000:  # movw
        return assign(target, ZERO, word >> 4 & 0xF000 | size)
    if word & 0xFBF0_0000 in (0xF200_0000, 0xF2A0_0000):  # addw, subw
        return assign(target, source, -size if word & 0x0080_0000 else size)
    if size > 0x3FF:
        size = rotate_right(0x80 | size & 0x7F, size >> 7)
    if word & 0xFBE0_0000 in (0xF100_0000, 0xF1A0_0000):  # add, sub
        return assign(target, source, -size if word & 0x0080_0000 else size)
    if word & 0xFBEF_0000 == 0xF04F_0000:  # mov
        return assign(target, ZERO, size)
    if word & 0xFFE0_70F0 in (0xEB00_0000, 0xEBA0_0000):  # add and sub with a register
        return assign(target, source, _source(word), SUBTRACT if word & 0x0080_0000 else ADD)
    return assign(target)


def _wide_branch(word: int, position: int) -> Effect:
    if word & 0x4000:
        return CALL
    sign, first, second = word >> 26 & 1, word >> 13 & 1, word >> 11 & 1
    if word & 0x1000:
        top = sign << 2 | (first == sign) << 1 | (second == sign)
        halves = sign_extend(top << 21 | word >> 5 & 0x1F_F800 | word & 0x7FF, 24)
        return branch(position + 4 + 2 * halves)
    if word & 0x0380_0000 == 0x0380_0000:  # barriers and hints
        return NOTHING
    top = sign << 2 | second << 1 | first
    halves = sign_extend(top << 17 | word >> 5 & 0x1_F800 | word & 0x7FF, 20)
    return branch(position + 4 + 2 * halves, True)
