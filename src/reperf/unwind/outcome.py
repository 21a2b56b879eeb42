"""What is known about a stack besides its addresses."""

from enum import IntEnum, IntFlag
from typing import NamedTuple


class StopReason(IntEnum):
    RECORDED = 0  # we did not unwind it: the recording holds the chain, or none
    ROOT = 1
    STACK_TOO_SMALL = 2
    NO_RULE = 3
    BINARY_MISSING = 4
    NO_REGISTERS = 5
    DEPTH_LIMIT = 6
    OTHER_STACK = 7  # the thread switched stacks, and only one was copied

    @property
    def is_early(self) -> bool:
        return self > StopReason.ROOT

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    StopReason.RECORDED: "as recorded",
    StopReason.ROOT: "reached its root",
    StopReason.STACK_TOO_SMALL: "stack copy too small",
    StopReason.NO_RULE: "no rule",
    StopReason.BINARY_MISSING: "binary missing",
    StopReason.NO_REGISTERS: "no registers",
    StopReason.DEPTH_LIMIT: "depth limit",
    StopReason.OTHER_STACK: "another stack",
}


class FrameFlag(IntFlag):
    RETURN = 1  # a return address: the call is one byte before it
    IN_CALL = 2  # a return address less one, which is how perf shows an unwound caller
    GUESSED = 4  # found where no rule applied, as through the frame pointer
    KERNEL = 8  # the CPU was in the kernel


class Stack(NamedTuple):
    frames: list[tuple[int, int]]  # leaf first: an address and its FrameFlag bits
    stop: StopReason
