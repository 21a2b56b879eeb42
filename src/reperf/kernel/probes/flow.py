"""Which instructions of a function can run just before which, on x86 and arm64."""

from reperf.objects.code import CodeObject, Symbol
from reperf.objects.control_flow import DECODERS, Instruction
from reperf.objects.disassembly import MAX_FUNCTION_SIZE
from reperf.objects.elf.file import EM_386, EM_X86_64
from reperf.objects.x86_encoding import LONGEST_INSTRUCTION, MAP_0F, decode

_LONG_NOP = (MAP_0F, 0x1F)
_BAD_PREFIXES = set(bytes.fromhex("f0 26 2e 36 3e"))  # LOCK, ES, CS, SS and DS


def instructions(
    ranges: list[tuple[int, int]], code: CodeObject, machine: int
) -> dict[int, Instruction]:
    """By address, in the order of the ranges. Empty if the code cannot be decoded."""
    found: dict[int, Instruction] = {}
    decoder = DECODERS.get(machine)
    for low, high in ranges:
        text = code.code(code.offset_of(low) or 0, min(high - low, MAX_FUNCTION_SIZE)) or b""
        at = low
        while at < high:
            instruction = decoder(text, at - low) if decoder else None
            if instruction is None:
                return {}
            found[at] = instruction
            at += instruction.size
    return found


def predecessors(
    ranges: list[tuple[int, int]], code: CodeObject, machine: int
) -> dict[int, list[int]]:
    """By address. The first range has the entry. Empty if the code cannot be decoded."""
    decoded = instructions(ranges, code, machine)
    found: dict[int, list[int]] = {at: [] for at in decoded}
    for at, instruction in decoded.items():
        if instruction.distance is not None:
            found.get(at + instruction.distance, []).append(at)
    starts, ends = {low for low, _ in ranges}, {high for _, high in ranges}
    for at, instruction in decoded.items():
        is_padding = instruction.is_padding and not found[at] and at not in starts
        if instruction.falls_through and not is_padding and at + instruction.size not in ends:
            found.get(at + instruction.size, []).append(at)
    indirect = [at for at, instruction in decoded.items() if instruction.is_indirect_jump]
    return {at: before or ([] if at == ranges[0][0] else indirect) for at, before in found.items()}


def past_bad_prefix(
    offset: int, function: Symbol | None, code: CodeObject, machine: int
) -> int | None:
    """The first instruction from `offset` on that x86's uprobes take, if it runs just as often."""
    while machine in (EM_386, EM_X86_64):
        found = decode(code.code(offset, LONGEST_INSTRUCTION) or b"", machine == EM_X86_64)
        if found is None or _BAD_PREFIXES.isdisjoint(found.prefixes):
            break
        if (found.opcode_map, found.opcode) == _LONG_NOP:  # newer kernels skip it, with any prefix
            break
        if function is None:
            return None
        start = code.link_address(function.offset) or 0
        at = start + offset - function.offset
        ranges = [(start, start + function.size)]
        step = instructions(ranges, code, machine).get(at)
        is_plain = step and step.falls_through and step.distance is None and not step.is_call
        if not is_plain or predecessors(ranges, code, machine).get(at + found.size) != [at]:
            return None
        offset += found.size
    return offset
