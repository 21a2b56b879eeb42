"""What an x86-64 function's code says about the size of its frame."""

import re

from reperf.objects.x86_encoding import LONGEST_INSTRUCTION, decode
from reperf.tuples import NamedTuple

LARGEST_FUNCTION = 1 << 18  # that is searched
_LONGEST_PROLOGUE = 96
_SETS_FRAME_POINTER = b"\x48\x89\xe5"  # mov %rsp,%rbp
_SAVES = (b"\x53", b"\x41\x54", b"\x41\x55", b"\x41\x56", b"\x41\x57")  # push %rbx, %r12 to %r15
_PADDING = b"\x50"  # push %rax, with which clang aligns the stack
_PUSH = re.compile(rb"\x41?(?:[\x50-\x57]|\xff[\x30-\x37\x70-\x77\xb0-\xb7])|[\x68\x6a]")
# sub $N,%rsp; or add $-128,%rsp
_SUBTRACTION = re.compile(rb"\x48\x83\xec(.)|\x48\x81\xec(....)|\x48\x83\xc4(\x80)", re.DOTALL)
_TRANSFER = re.compile(rb"[\x70-\x7f\xc3\xe8\xe9\xeb]|\x41?\xff|\x0f[\x80-\x8f]")
# sub or mov from any register but %rbp to %rsp; or and $-N,%rsp
_RESIZING = re.compile(
    rb"(?!\x48\x89\xec)[\x48\x4c][\x29\x89][\xc4\xcc\xd4\xdc\xe4\xec\xf4\xfc]|\x48[\x81\x83]\xe4"
)


class FrameSize(NamedTuple):
    words: int = 0  # the stack pointer lies at least so far below the frame pointer
    is_exact: bool = False


def frame_size(code: bytes) -> FrameSize:
    """`code` is the function's. A compiler may put other instructions among its prologue's."""
    words, has_frame, at = 0, False, 0
    unsaved = {*_SAVES, _PADDING}
    while at < _LONGEST_PROLOGUE and (found := decode(code[at : at + LONGEST_INSTRUCTION])):
        instruction = code[at : at + found.size]
        at += found.size
        if instruction == _SETS_FRAME_POINTER:
            words, has_frame = 0, True
        elif instruction in unsaved:
            unsaved.remove(instruction)
            words += 1
        elif _PUSH.match(instruction):
            if has_frame:  # an argument goes again after its call, and so may its padding
                return FrameSize()
        elif subtraction := _SUBTRACTION.fullmatch(instruction):
            words += int.from_bytes(b"".join(subtraction.groups(b"")), "little") // 8
            unsaved.clear()
        elif _TRANSFER.match(instruction):
            break
    if not has_frame:
        return FrameSize()
    return FrameSize(words, len(code) < LARGEST_FUNCTION and not _RESIZING.search(code))
