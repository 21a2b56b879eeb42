"""Finds the code of a non-local jump, which replaces the callers while the rules stay as they were.

It goes by rules and instructions, since libgcc and libc may be stripped, or linked in.
"""

from collections.abc import Callable, Sequence

from reperf.tuples import NamedTuple

Read = Callable[[int, int], bytes]

_CALL = 0xE8
_CALL_SIZE = 5
_LONGEST_HOOK = 16  # libgcc calls an empty function for debuggers, just before it lands
LONGEST_TAIL = 512
# How glibc's swapcontext and setcontext load the stack pointer, by word size, and how they return.
CONTEXT_LOADS = {
    8: (bytes.fromhex("488ba2a0000000"), bytes.fromhex("488ba6a0000000")),
    4: (bytes.fromhex("8b603051"),),
}
_CONTEXT_RETURN = bytes.fromhex("31c0c3")


class RowSummary(NamedTuple):
    start: int
    cfa_register: int
    saves_exception_data: bool  # in %eax and %edx, which no ordinary function preserves


def landing(
    rows: Sequence[RowSummary],
    end: int,
    pointers: tuple[int, int],
    read: Read,
    function_size: Callable[[int], int],
) -> range:
    """The part of a function with `__builtin_eh_return` that overwrites its own saved registers.

    It runs from the call that installs the handler's registers to the jump. In that epilogue the
    CFA follows from neither of `pointers`, which are the stack and the frame pointer.
    """
    epilogue = next((row.start for row in rows if row.cfa_register not in pointers), None)
    if epilogue is None or not any(row.saves_exception_data for row in rows):
        return range(0)
    body = (row.start for row in rows if row.start > epilogue and row.cfa_register == pointers[1])
    first = max(rows[0].start, epilogue - LONGEST_TAIL)
    code = read(first, epilogue - first)
    for at in reversed(range(len(code) - _CALL_SIZE + 1)):
        if code[at] == _CALL:
            distance = int.from_bytes(code[at + 1 : at + _CALL_SIZE], "little", signed=True)
            if function_size(first + at + _CALL_SIZE + distance) > _LONGEST_HOOK:
                first += at
                break
    return range(first, next(body, end))


def has_switched_context(offset: int, word_size: int, read: Read) -> bool:
    """Whether swapcontext or setcontext has loaded another stack pointer, and has yet to return."""
    first = max(offset - LONGEST_TAIL, 0)
    code = read(first, offset - first)
    loaded = max(map(code.rfind, CONTEXT_LOADS[word_size]))
    return loaded >= 0 and _CONTEXT_RETURN not in code[loaded:]
