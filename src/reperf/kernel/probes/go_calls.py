"""Where a call of a Go function begins and ends.

Go moves a stack that has to grow. It then starts the function again, and dies if it meets the
return address that the kernel puts there for a return probe.
"""

from reperf.errors import ReperfError
from reperf.objects.code import CodeObject, Symbol
from reperf.objects.control_flow import Instruction
from reperf.objects.elf.file import ElfFile


def is_go(symbol: Symbol, file: ElfFile, code: CodeObject) -> bool:
    """Unlike C code in the same program. The name serves where we cannot read Go's table."""
    if code.go_frame_size(symbol.offset) is not None:
        return True
    return "." in symbol.name and file.section(".gopclntab") is not None


def past_stack_check(function: dict[int, Instruction]) -> int:
    """The first instruction that runs once for each call. The arguments are as at the entry."""
    start = entry = min(function)
    for at, instruction in function.items():
        if instruction.is_call or not instruction.falls_through:
            break
        if instruction.distance is not None:
            if not _grows_stack(function, at + instruction.distance, entry):
                break
            start = at + instruction.size
    return start


def _grows_stack(function: dict[int, Instruction], at: int, entry: int) -> bool:
    """Whether this code makes one call and jumps to the entry. A panic's call may precede that."""
    calls = 0
    while (instruction := function.get(at)) and instruction.falls_through:
        if instruction.distance is not None:
            return False
        calls += instruction.is_call
        at += instruction.size
    return calls == 1 and instruction is not None and instruction.distance == entry - at


def returns(name: str, function: dict[int, Instruction]) -> list[int]:
    """Its return instructions."""
    found = [at for at, instruction in function.items() if instruction.is_return]
    targets = [at + each.distance for at, each in function.items() if each.distance is not None]
    if not function:
        cause = "a return probe would crash a Go program, and its code cannot be decoded"
    elif not all(target in function for target in targets):
        cause = "it ends by jumping to another function; probe that one"
    elif not found:
        cause = "it has no return instruction"
    else:
        return found
    raise ReperfError(f"cannot probe the return of '{name}': {cause}")
