"""The effects of RV64GC's instructions."""

from reperf.base.bits import sign_extend
from reperf.unwind.risc.effects import (
    ADD,
    CALL,
    LOAD,
    NOTHING,
    PC,
    SET,
    STORE,
    SUBTRACT,
    TRAP,
    ZERO,
    Effect,
    assign,
    branch,
    jump,
)

RA, SP, T0 = 1, 2, 5


def decode(code: bytes, position: int) -> tuple[Effect, int]:
    word = int.from_bytes(code[:4], "little")
    if word & 3 == 3:
        return _full(word, position), 4
    return _compressed(word & 0xFFFF, position), 2


def _gather(word: int, top: int, places: str) -> int:
    """An immediate. `places` has the place of each bit from `top` down, in base 32, or a dot."""
    return sum(
        (word >> top - index & 1) << int(place, 32)
        for index, place in enumerate(places)
        if place != "."
    )


def _full(word: int, position: int) -> Effect:
    opcode, function = word & 0x7F, word & 0x707F
    target, source, other = (word >> shift & 31 or ZERO for shift in (7, 15, 20))
    immediate = sign_extend(word >> 20, 12)
    if opcode in (0x67, 0x6F):  # jalr, jal
        if target == RA:
            return CALL
        if opcode == 0x6F:
            distance = sign_extend(_gather(word, 31, "ka987654321bjihgfedc"), 21)
            source, immediate = ZERO, position + distance
        # A call that links in t0 is followed, since its target may build the frame.
        operations = (SET, PC, source, immediate), (SET, target, ZERO, position + 4)
        return Effect(operations, returns=source in (RA, T0))
    if opcode == 0x63:
        distance = sign_extend(_gather(word, 31, "ca98765.............4321b"), 13)
        return branch(position + distance, True)
    if function == 0x3003:  # ld
        return assign(target, source, immediate, LOAD)
    if function == 0x3023:  # sd
        return assign(other, source, immediate & ~31 | word >> 7 & 31, STORE)
    if function in (0x13, 0x1B):  # addi, addiw
        return assign(target, source, immediate)
    if opcode in (0x17, 0x37):  # auipc, lui
        return assign(target, ZERO, sign_extend(word & ~0xFFF, 32) + position * (opcode == 0x17))
    if word & 0xBE00_707F == 0x33:
        return assign(target, source, other, SUBTRACT if word >> 30 else ADD)
    if word in (0x0010_0073, 0xC000_1073):  # ebreak, unimp
        return TRAP
    return assign(target) if opcode in (0x03, 0x13, 0x1B, 0x2F, 0x33, 0x3B) else NOTHING


def _compressed(half: int, position: int) -> Effect:
    target, other = half >> 7 & 31 or ZERO, half >> 2 & 31
    immediate = sign_extend(half >> 7 & 32 | other, 6)
    match half & 3, half >> 13:
        case 0, 0:  # addi4spn
            return assign(8 + (other & 7), SP, _gather(half, 12, "54987623")) if half else TRAP
        case 0, 2 | 3:  # lw, ld
            return assign(8 + (other & 7))
        case 1, 0 | 1:  # addi, addiw
            return assign(target, target, immediate)
        case 1, 2:  # li
            return assign(target, ZERO, immediate)
        case 1, 3 if target == SP:  # addi16sp
            return assign(SP, SP, sign_extend(_gather(half, 12, "9.....46875"), 10))
        case 1, 3:  # lui
            return assign(target, ZERO, immediate << 12)
        case 1, 4:
            return assign(8 + (half >> 7 & 7))
        case 1, 5:  # j
            return branch(position + sign_extend(_gather(half, 12, "b498a673215"), 12))
        case 1, 6 | 7:  # beqz, bnez
            return branch(position + sign_extend(_gather(half, 12, "843...76215"), 9), True)
        case 2, 0 | 2:  # slli, lwsp
            return assign(target)
        case 2, 3:  # ldsp
            return assign(target, SP, _gather(half, 12, "5.....43876"), LOAD)
        case 2, 7:  # sdsp
            return assign(other or ZERO, SP, _gather(half, 12, "543876"), STORE)
        case 2, 4 if other:  # add, mv
            return assign(target, target, other, ADD) if half & 0x1000 else assign(target, other)
        case 2, 4 if half & 0x1000:  # ebreak, jalr
            return TRAP if target == ZERO else CALL
        case 2, 4:
            return jump(target, returns=target in (RA, T0))
    return NOTHING
