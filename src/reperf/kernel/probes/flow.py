"""Which instructions of a function can run just before which, on x86 and arm64."""

from reperf.objects.code import CodeObject
from reperf.objects.control_flow import DECODERS, Instruction
from reperf.objects.disassembly import MAX_FUNCTION_SIZE


def instructions(
    ranges: list[tuple[int, int]], code: CodeObject, machine: int
) -> dict[int, Instruction]:
    """By address, in the order of the ranges. Empty if the code cannot be decoded."""
    found: dict[int, Instruction] = {}
    decode = DECODERS.get(machine)
    for low, high in ranges:
        text = code.code(code.offset_of(low) or 0, min(high - low, MAX_FUNCTION_SIZE)) or b""
        at = low
        while at < high:
            instruction = decode(text, at - low) if decode else None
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
