"""The interface that every unwinder has."""

from __future__ import annotations

from collections.abc import Callable

import cython

from reperf.perfdata.constants import ChainMarker, CpuMode
from reperf.unwind.code_reader import CodeReaders
from reperf.unwind.outcome import FrameFlag, Stack, StopReason

if not cython.compiled:
    from reperf.base.cursor import Cursor
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, I64, U64
    from reperf.perfdata.samples import ABI_WIDTHS, SampleDecoder

# The members of StopReason and FrameFlag, for code that runs without the GIL.
RECORDED = StopReason.RECORDED.value
ROOT = StopReason.ROOT.value
STACK_TOO_SMALL = StopReason.STACK_TOO_SMALL.value
NO_RULE = StopReason.NO_RULE.value
BINARY_MISSING = StopReason.BINARY_MISSING.value
NO_REGISTERS = StopReason.NO_REGISTERS.value
DEPTH_LIMIT = StopReason.DEPTH_LIMIT.value
OTHER_STACK = StopReason.OTHER_STACK.value
BAD_RETURN_ADDRESS = StopReason.BAD_RETURN_ADDRESS.value
RETURN_PROBE = StopReason.RETURN_PROBE.value
NO_FRAME_POINTER = StopReason.NO_FRAME_POINTER.value
KERNEL_DEPTH_LIMIT = StopReason.KERNEL_DEPTH_LIMIT.value
PAGE_ABSENT = StopReason.PAGE_ABSENT.value
RETURN = FrameFlag.RETURN.value
IN_CALL = FrameFlag.IN_CALL.value
GUESSED = FrameFlag.GUESSED.value

KERNEL_MODE = CpuMode.KERNEL.value
USER_MARKER = ChainMarker.USER.value
LOWEST_MARKER = ChainMarker.LOWEST.value
NO_ENTRY = 0


def cause_of_guess(flags: I32, callee_flags: I32, callee_is_innermost: cython.bint) -> I32:
    """Why a stack would have ended, but for the guessed user frame that has these flags."""
    if flags & RETURN:
        return NO_FRAME_POINTER
    is_interrupted: cython.bint = not (callee_is_innermost or callee_flags & (RETURN | IN_CALL))
    return OTHER_STACK if is_interrupted else NO_RULE


class UserState:
    """Where one sample's user registers, stack copy and callchain lie in `data`. It is reused."""

    def __init__(self, data: Cursor) -> None:
        self.data = data
        self.space = 0
        self.abi = 0  # bit 0: a 32-bit process; bit 1: a 64-bit one; neither: no registers
        self.register_mask = 0
        self.registers_at = 0  # one u64 for each bit of the mask
        self.stack_at = 0
        self.stack_size = 0  # the part of the copy that the kernel filled
        self.chain_at = 0  # the kernel's callchain, markers and all
        self.chain_size = 0
        self.user_chain_at = 0
        self.user_chain_size = -1  # until it is looked for
        self.is_kernel_thread = False

    def take(self, sample: SampleDecoder, space: I32) -> I32:
        """`sample` has been read to its end, from `data`."""
        self.space = space
        self.abi = sample.abi
        self.register_mask = sample.register_mask
        self.registers_at = sample.registers_at
        self.stack_at = sample.stack_at
        self.stack_size = sample.stack_size
        self.chain_at = sample.chain_at
        self.chain_size = sample.chain_size
        self.user_chain_size = -1
        self.is_kernel_thread = not sample.abi and not space and sample.mode == KERNEL_MODE
        return 0

    def take_deferred_chain(self, start: I64, size: I64) -> I32:
        """The user addresses came later, in a record of their own."""
        self.chain_at = self.user_chain_at = start
        self.chain_size = self.user_chain_size = size
        return 0

    def find_user_chain(self) -> I64:
        """Sets `user_chain_at`, and returns how many addresses lie there."""
        if self.user_chain_size >= 0:
            return self.user_chain_size
        end: I64 = self.chain_at + 8 * self.chain_size
        position: I64 = self.chain_at
        while position < end and self.data.u64_at(position) != USER_MARKER:
            position += 8
        self.user_chain_at = position + 8
        self.user_chain_size = max(end - self.user_chain_at, 0) >> 3
        return self.user_chain_size

    def has_registers(self) -> cython.bint:
        return self.abi & ABI_WIDTHS != 0


class Unwinder:
    """Serves one thread. This base class finds no frames."""

    def __init__(self) -> None:
        self.addresses = WordList()
        self.flags = IntList()
        # For some leading frames, a number that stands for their object, offset and flags, or
        # NO_ENTRY. It spares the caller a search for what it has made of the frame before.
        self.entries = IntList()
        self.readers = CodeReaders()

    def clear(self) -> I32:
        self.addresses.count = self.flags.count = self.entries.count = 0
        return 0

    def prefetch(self, state: UserState) -> I32:
        """Starts what `unwind` will read on its way into the CPU's cache."""
        return 0

    def unwind(self, state: UserState, max_frames: I32) -> I32:
        """Appends the user frames, leaf first, to `addresses` and `flags`. Returns a StopReason.

        A caller is its return address less one, with FrameFlag.IN_CALL. The sampled address, and
        one that a signal interrupted, are exact.
        """
        return RECORDED

    def follow_chain(self, state: UserState, max_frames: I32) -> I32:
        """Like `unwind`, for the user part of the kernel's frame-pointer chain, less any junk.

        A caller is its return address, with FrameFlag.RETURN. If the chain cannot be judged, this
        appends nothing.
        """
        return RECORDED

    def leaf_caller(self, state: UserState, leaf: U64) -> U64:
        """The return address of a function that has yet to save its link register, or 0.

        A frame-pointer chain lacks it. `leaf` is the chain's first user address.
        """
        return 0

    def chain_of(self, state: UserState, max_frames: int) -> Stack:
        """`follow_chain` for callers that are not compiled."""
        self.clear()
        stop = StopReason(self.follow_chain(state, max_frames))
        return Stack(list(zip(self.addresses, self.flags, strict=True)), stop)

    def stack_of(self, state: UserState, max_frames: int) -> Stack:
        """`unwind` for callers that are not compiled."""
        self.clear()
        stop = StopReason(self.unwind(state, max_frames))
        return Stack(list(zip(self.addresses, self.flags, strict=True)), stop)


class DelegatingUnwinder(Unwinder):
    """Lets compiled callers use an unwinder that is written in plain Python."""

    def __init__(self, delegate: Callable[[UserState, int], Stack]) -> None:
        Unwinder.__init__(self)
        self.delegate = delegate

    def unwind(self, state: UserState, max_frames: I32) -> I32:
        if state.is_kernel_thread:
            return ROOT
        with cython.gil:
            stack = self.delegate(state, max_frames)
            for address, flags in stack.frames:
                self.addresses.append(address)
                self.flags.append(flags)
            return stack.stop
