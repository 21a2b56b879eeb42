"""Where control goes after an instruction of x86 or arm64."""

from collections.abc import Callable

from reperf.base.bits import sign_extend
from reperf.objects.elf.file import EM_386, EM_AARCH64, EM_X86_64
from reperf.objects.x86_encoding import LONGEST_INSTRUCTION, MAP_0F, ONE_BYTE_MAP, ModRM, decode
from reperf.tuples import NamedTuple

_JMP, _SHORT_JCC, _NEAR_JCC = (0xE9, 0xEB), range(0x70, 0x80), range(0x80, 0x90)
_LOOP_OR_JRCXZ = range(0xE0, 0xE4)
_NOP, _RET, _INT3, _CALL, _HLT = 0x90, (0xC2, 0xC3), 0xCC, 0xE8, 0xF4
_GROUP_5, _INDIRECT_CALL, _INDIRECT_JMP = 0xFF, (2, 3), (4, 5)
_UD2, _LONG_NOP = 0x0B, 0x1F

# The mask and value, the first bit and width of the distance, and whether it is conditional.
_ARM64_BRANCHES = (
    (0xFC00_0000, 0x1400_0000, 0, 26, False),  # B
    (0xFF00_0000, 0x5400_0000, 5, 19, True),  # B.cond
    (0x7E00_0000, 0x3400_0000, 5, 19, True),  # CBZ and CBNZ
    (0x7E00_0000, 0x3600_0000, 5, 14, True),  # TBZ and TBNZ
)
_ARM64_NOP = 0xD503_201F
_ARM64_DEBUG_TRAP = 0xD43E_0000  # BRK #0xf000, the one after which compilers expect to go on


class Instruction(NamedTuple):
    size: int
    falls_through: bool = True
    distance: int | None = None  # of a direct jump: from its own start to its target
    is_indirect_jump: bool = False
    is_call: bool = False
    call_distance: int | None = None  # of a direct call
    is_return: bool = False
    is_padding: bool = False  # if nothing leads to it
    is_int3: bool = False  # a debugger resumes after one, but linkers also fill gaps with them


def _x86(code: bytes, at: int, is_64_bit: bool) -> Instruction | None:
    found = decode(code[at : at + LONGEST_INSTRUCTION], is_64_bit)
    if found is None:
        return None
    size, opcode = found.size, found.opcode
    if found.is_vector or found.opcode_map not in (ONE_BYTE_MAP, MAP_0F):
        return Instruction(size)
    distance = size + int.from_bytes(found.operands, "little", signed=True)
    if found.opcode_map == MAP_0F:
        if opcode in _NEAR_JCC:
            return Instruction(size, distance=distance)
        return Instruction(size, opcode != _UD2, is_padding=opcode == _LONG_NOP)
    if opcode in _JMP or opcode in _SHORT_JCC or opcode in _LOOP_OR_JRCXZ:
        return Instruction(size, opcode not in _JMP, distance)
    operation = ModRM.of(found.operands[0]).reg if opcode == _GROUP_5 else None
    if operation in _INDIRECT_JMP:
        return Instruction(size, False, is_indirect_jump=True)
    if opcode in _RET:
        return Instruction(size, False, is_return=True)
    return Instruction(
        size,
        opcode != _HLT,  # outside the kernel, it faults
        is_call=opcode == _CALL or operation in _INDIRECT_CALL,
        call_distance=distance if opcode == _CALL else None,
        is_padding=opcode in (_NOP, _INT3),
        is_int3=opcode == _INT3,
    )


def _arm64(code: bytes, at: int) -> Instruction | None:
    if at + 4 > len(code):
        return None
    word = int.from_bytes(code[at : at + 4], "little")
    for mask, value, first, width, is_conditional in _ARM64_BRANCHES:
        if word & mask == value:
            return Instruction(4, is_conditional, 4 * sign_extend(word >> first, width))
    if word & 0xFC00_0000 == 0x9400_0000:  # BL
        return Instruction(4, is_call=True, call_distance=4 * sign_extend(word, 26))
    through_register = word & 0xFEE0_0000  # with or without pointer authentication
    if through_register == 0xD600_0000:  # BR
        return Instruction(4, False, is_indirect_jump=True)
    if through_register in (0xD640_0000, 0xD680_0000):  # RET and ERET
        return Instruction(4, False, is_return=True)
    traps = word < 0x1_0000 or word & 0xFFE0_001F == 0xD420_0000  # UDF and BRK
    return Instruction(
        4,
        not traps or word == _ARM64_DEBUG_TRAP,
        is_call=through_register == 0xD620_0000,  # BLR
        is_padding=word in (0, _ARM64_NOP),
    )


# By machine. Each takes code and a position in it, and gives None for what is no instruction.
DECODERS: dict[int, Callable[[bytes, int], Instruction | None]] = {
    EM_X86_64: lambda code, at: _x86(code, at, True),
    EM_386: lambda code, at: _x86(code, at, False),
    EM_AARCH64: _arm64,
}
