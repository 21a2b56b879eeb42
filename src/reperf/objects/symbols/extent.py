"""Where a function ends, for one that has neither a size nor an unwind entry."""

from collections.abc import Callable

from reperf.objects import x86_encoding
from reperf.objects.direct_jumps import arm64_jump, x86_distance, x86_jump
from reperf.objects.elf.file import EM_386, EM_AARCH64, EM_X86_64
from reperf.objects.x86_encoding import LONGEST_INSTRUCTION, MAP_0F, ONE_BYTE_MAP, ModRM
from reperf.tuples import NamedTuple

MAX_FOLLOWED_SIZE = 1 << 16


class _Instruction(NamedTuple):
    size: int
    goes_on: bool = True  # to the next instruction
    jump: int | None = None  # the distance from its start to its target
    is_padding: bool = False


def reached_size(code: bytes, machine: int) -> int | None:
    """How far control reaches from the first byte, with no gap but padding.

    None for an instruction set that we cannot follow.
    """
    decode = _DECODERS.get(machine)
    if decode is None:
        return None
    ends: dict[int, int] = {}  # of the instructions that are reached, by their starts
    pending = [0]
    while pending:
        at = pending.pop()
        if 0 <= at < len(code) and at not in ends and (instruction := decode(code, at)):
            ends[at] = at + instruction.size
            if instruction.jump is not None:
                pending.append(at + instruction.jump)
            if instruction.goes_on:
                pending.append(ends[at])
    at = size = 0
    while at < len(code):
        if at in ends:
            at = size = ends[at]
        elif (instruction := decode(code, at)) and instruction.is_padding:
            at += instruction.size
        else:
            break
    return size


def _x86(code: bytes, at: int, is_64_bit: bool) -> _Instruction | None:
    encoding = x86_encoding.decode(code[at : at + LONGEST_INSTRUCTION], is_64_bit)
    if encoding is None:
        return None
    size, opcode, operands = encoding.size, encoding.opcode, encoding.operands
    if jump := x86_jump(encoding):
        return _Instruction(size, jump.is_conditional, jump.distance)
    if encoding.opcode_map == MAP_0F and not encoding.is_vector:
        return _Instruction(size, goes_on=opcode != 0x0B, is_padding=opcode == 0x1F)  # UD2, NOP
    if encoding.opcode_map != ONE_BYTE_MAP:
        return _Instruction(size)
    if 0xE0 <= opcode <= 0xE3:  # LOOP
        return _Instruction(size, jump=x86_distance(encoding))
    is_indirect_jump = opcode == 0xFF and ModRM.of(operands[0]).reg in (4, 5)
    stops = is_indirect_jump or opcode in (0xC2, 0xC3, 0xCC, 0xF4)  # RET, INT3, HLT
    return _Instruction(size, goes_on=not stops, is_padding=opcode in (0x90, 0xCC))


def _arm64(code: bytes, at: int) -> _Instruction:
    word = int.from_bytes(code[at : at + 4], "little")
    if jump := arm64_jump(word):
        return _Instruction(4, jump.is_conditional, jump.distance)
    leaves = word & 0xFE20_0000 == 0xD600_0000  # BR, RET
    traps = word < 0x1_0000 or word & 0xFFE0_001F == 0xD420_0000  # UDF, BRK
    return _Instruction(4, goes_on=not (leaves or traps), is_padding=word in (0, 0xD503_201F))


_DECODERS: dict[int, Callable[[bytes, int], _Instruction | None]] = {
    EM_X86_64: lambda code, at: _x86(code, at, True),
    EM_386: lambda code, at: _x86(code, at, False),
    EM_AARCH64: _arm64,
}
