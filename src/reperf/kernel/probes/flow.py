"""Which instructions of a function can run just before which, on x86 and arm64."""

from reperf.objects.code import CodeObject
from reperf.objects.direct_jumps import arm64_jump, x86_jump
from reperf.objects.disassembly import MAX_FUNCTION_SIZE
from reperf.objects.elf.file import EM_386, EM_AARCH64, EM_X86_64
from reperf.objects.x86_encoding import LONGEST_INSTRUCTION, MAP_0F, ONE_BYTE_MAP, ModRM, decode
from reperf.tuples import NamedTuple

_RET, _GROUP_5, _INDIRECT_JMP = (0xC2, 0xC3), 0xFF, 4
_NOPS, _UD2 = ((ONE_BYTE_MAP, 0x90), (MAP_0F, 0x1F)), (MAP_0F, 0x0B)
_ARM64_NOP = 0xD503201F


class _Instruction(NamedTuple):
    size: int
    falls_through: bool = True
    distance: int | None = None  # from its start, for a direct jump
    is_indirect: bool = False
    is_nop: bool = False


def predecessors(
    ranges: list[tuple[int, int]], code: CodeObject, machine: int
) -> dict[int, list[int]]:
    """By address. The first range has the entry. Empty if the code cannot be decoded."""
    found: dict[int, list[int]] = {}
    jumps, indirect = [], []
    for low, high in ranges:
        text = code.code(code.offset_of(low) or 0, min(high - low, MAX_FUNCTION_SIZE)) or b""
        at, before = low, list[int]()
        while at < high:
            instruction = _decode(text[at - low : at - low + LONGEST_INSTRUCTION], machine)
            if instruction is None:
                return {}
            found[at] = before
            if instruction.distance is not None:
                jumps.append((at, at + instruction.distance))
            if instruction.is_indirect:
                indirect.append(at)
            is_padding = instruction.is_nop and not before and at != low
            is_padding = is_padding and all(at != target for _, target in jumps)
            before = [at] if instruction.falls_through and not is_padding else []
            at += instruction.size
    for at, target in jumps:
        found.get(target, []).append(at)
    return {at: before or ([] if at == ranges[0][0] else indirect) for at, before in found.items()}


def _decode(code: bytes, machine: int) -> _Instruction | None:
    if machine == EM_AARCH64 and len(code) >= 4:
        word = int.from_bytes(code[:4], "little")
        if jump := arm64_jump(word):
            return _Instruction(4, jump.is_conditional, jump.distance)
        is_br, is_ret = word >> 16 == 0xD61F, word >> 16 == 0xD65F
        return _Instruction(4, not (is_br or is_ret), None, is_br, word == _ARM64_NOP)
    found = decode(code, machine == EM_X86_64) if machine in (EM_386, EM_X86_64) else None
    if found is None or found.is_vector:
        return found and _Instruction(found.size)
    if jump := x86_jump(found):
        return _Instruction(found.size, jump.is_conditional, jump.distance)
    key = found.opcode_map, found.opcode
    opcode = found.opcode if found.opcode_map == ONE_BYTE_MAP else -1
    is_indirect = opcode == _GROUP_5 and ModRM.of(found.operands[0]).reg == _INDIRECT_JMP
    stops = is_indirect or opcode in _RET or key == _UD2
    return _Instruction(found.size, not stops, None, is_indirect, key in _NOPS)
