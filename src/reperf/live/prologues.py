"""What an x86-64 function's code says about the size of its frame."""

import re
from collections.abc import Iterable, Iterator

from reperf.objects.x86_encoding import LONGEST_INSTRUCTION, decode
from reperf.tuples import NamedTuple

LARGEST_FUNCTION = 1 << 18  # that is searched
_SETS_FRAME_POINTER = b"\x48\x89\xe5"  # mov %rsp,%rbp
_SAVES = (b"\x53", b"\x41\x54", b"\x41\x55", b"\x41\x56", b"\x41\x57")  # push %rbx, %r12 to %r15
_PADDING = b"\x50"  # push %rax, with which clang aligns the stack
_PUSH = re.compile(rb"\x41?(?:[\x50-\x57]|\xff[\x30-\x37\x70-\x77\xb0-\xb7])|[\x68\x6a]")
# sub $N,%rsp; or add $-128,%rsp
_SUBTRACTION = re.compile(rb"(?s)\x48\x83\xec([^\x80])|\x48\x81\xec(....)|\x48\x83\xc4(\x80)")
# add $N,%rsp; or sub $-128,%rsp
_ADDITION = re.compile(rb"(?s)\x48\x83\xc4([^\x80])|\x48\x81\xc4(....)|\x48\x83\xec(\x80)")
_POP = re.compile(rb"\x41?[\x58-\x5f]")
_TRANSFER = re.compile(rb"[\x70-\x7f\xc3\xe8\xe9\xeb]|\x41?\xff|\x0f[\x80-\x8f]")
# sub or mov from any register but %rbp to %rsp; and $-N,%rsp; or the cmp %r11,%rsp of a
# loop that probes the stack
_RESIZING = re.compile(
    rb"(?!\x48\x89\xec)[\x48\x4c][\x29\x89][\xc4\xcc\xd4\xdc\xe4\xec\xf4\xfc]|\x48[\x81\x83]\xe4"
    rb"|\x4c\x39\xdc"
)


class FrameSize(NamedTuple):
    words: int = 0  # the stack pointer lies at least so far below the frame pointer
    is_exact: bool = False


def frame_size(code: bytes, position: int) -> FrameSize:
    """`code` is the function's, and the thread is at `position` in it.

    A compiler may put other instructions among those of the prologue.
    """
    words, has_frame = 0, False
    unsaved = {*_SAVES, _PADDING}
    instructions = _instructions(code, position)
    for instruction in instructions:
        if instruction == _SETS_FRAME_POINTER:
            words, has_frame = 0, True
        elif instruction in unsaved:
            unsaved.remove(instruction)
            words += 1
        elif _PUSH.match(instruction):
            if has_frame:  # an argument goes again after its call, and so may its padding
                return FrameSize()
        elif reserved := _words(_SUBTRACTION, instruction):
            words += reserved
            unsaved.clear()
        elif _TRANSFER.match(instruction):
            break
    if not has_frame:
        return FrameSize()
    is_fixed = len(code) < LARGEST_FUNCTION and not _RESIZING.search(code)
    return FrameSize(words, is_fixed and not _adds_words(instructions))


def _instructions(code: bytes, end: int) -> Iterator[bytes]:
    """Those that start before `end`. The last one is empty if it cannot be decoded."""
    at = 0
    while at < end:
        found = decode(code[at : at + LONGEST_INSTRUCTION])
        if found is None:
            yield b""
            return
        yield code[at : at + found.size]
        at += found.size


def _adds_words(body: Iterable[bytes]) -> bool:
    """Whether these instructions may leave more on the stack, such as a call's arguments."""
    words = 0
    for instruction in body:
        if not instruction:
            return True
        if _PUSH.match(instruction):
            words += 1
        elif _POP.fullmatch(instruction):
            words = max(words - 1, 0)
        else:
            words += _words(_SUBTRACTION, instruction)
            words = max(words - _words(_ADDITION, instruction), 0)
    return words > 0


def _words(adjustment: re.Pattern[bytes], instruction: bytes) -> int:
    """By how much it moves the stack pointer, if it is such an adjustment."""
    match = adjustment.fullmatch(instruction)
    return int.from_bytes(b"".join(match.groups(b"")), "little") // 8 if match else 0
