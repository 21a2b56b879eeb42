"""What is known about a stack besides its addresses."""

from enum import IntEnum, IntFlag

from reperf.tuples import NamedTuple


class StopReason(IntEnum):
    """Recordings hold these numbers, so none may change."""

    RECORDED = 0  # the recording holds the chain, or none, and we cannot tell why it ends
    ROOT = 1
    STACK_TOO_SMALL = 2
    NO_RULE = 3
    BINARY_MISSING = 4
    NO_REGISTERS = 5
    DEPTH_LIMIT = 6
    OTHER_STACK = 7  # the thread switched stacks, and only one was copied
    BAD_RETURN_ADDRESS = 8  # no call leads to what lay in its place
    RETURN_PROBE = 9  # the kernel has replaced the return address
    NO_FRAME_POINTER = 10  # a recorded chain has reached a function that keeps none
    KERNEL_DEPTH_LIMIT = 11  # a recorded chain is as long as the kernel makes them
    NON_LOCAL_JUMP = 12  # an exception, longjmp or swapcontext was replacing the callers
    PAGE_ABSENT = 13  # the kernel's copy ended early, at a page that was not in memory
    SEVERAL_CALLERS = 14  # a sleeping thread's frame pointer is not known, and several would fit
    ASLEEP = 15  # a rule needs a register of a sleeping thread that /proc does not show
    RED_ZONE = 16  # a rule reads below the stack pointer, where the copy begins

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
    StopReason.BAD_RETURN_ADDRESS: "bad return address",
    StopReason.RETURN_PROBE: "return probe",
    StopReason.NO_FRAME_POINTER: "no frame pointer",
    StopReason.KERNEL_DEPTH_LIMIT: "kernel's depth limit",
    StopReason.NON_LOCAL_JUMP: "non-local jump",
    StopReason.PAGE_ABSENT: "stack page not in memory",
    StopReason.SEVERAL_CALLERS: "several callers fit",
    StopReason.ASLEEP: "already asleep",
    StopReason.RED_ZONE: "red zone not copied",
}


class FrameFlag(IntFlag):
    RETURN = 1  # a return address: the call is one byte before it
    IN_CALL = 2  # a return address less one, which is how perf shows an unwound caller
    GUESSED = 4  # no table vouches for it, so a frame between it and its callee may be missing
    KERNEL = 8  # the CPU was in the kernel
    GUEST = 16  # it was in a virtual machine
    SEARCHED = 32  # it is GUESSED by a search of a sleeping thread's stack


class Stack(NamedTuple):
    frames: list[tuple[int, int]]  # leaf first: an address and its FrameFlag bits
    stop: StopReason
