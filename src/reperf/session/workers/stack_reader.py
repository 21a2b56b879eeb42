"""Makes a sample's stack from its callchain, stack copy or call stack, for one worker."""

from __future__ import annotations

import cython

from reperf.perfdata.constants import BranchSampleType, ChainMarker, CpuMode
from reperf.perfdata.fields import unwound_chains, waits
from reperf.perfdata.reader import Recording
from reperf.session.options import ReadOptions
from reperf.unwind.outcome import FrameFlag, StopReason

if not cython.compiled:
    from reperf.base.cursor import Cursor, u16_at, u64_at
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64, U64
    from reperf.perfdata.samples import SampleDecoder
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.session.early.short_samples import ShortSamples
    from reperf.session.workers.locator import EITHER_SIDE, FrameLocator
    from reperf.unwind.base import (
        DEPTH_LIMIT,
        GUESSED,
        IN_CALL,
        KERNEL_MODE,
        LOWEST_MARKER,
        NO_ENTRY,
        RECORDED,
        RETURN,
        USER_MARKER,
        Unwinder,
        UserState,
    )
    from reperf.unwind.system_calls import SYSTEM_CALL, SystemCalls

KERNEL_MARKER = int(ChainMarker.KERNEL)
HYPERVISOR_MARKER = int(ChainMarker.HYPERVISOR)
GUEST_MARKER = int(ChainMarker.GUEST)
GUEST_KERNEL_MARKER = int(ChainMarker.GUEST_KERNEL)
GUEST_USER_MARKER = int(ChainMarker.GUEST_USER)
CALL_STACK = int(BranchSampleType.CALL_STACK)
USER_MODE = int(CpuMode.USER)
HYPERVISOR_MODE = int(CpuMode.HYPERVISOR)
GUEST_KERNEL_MODE = int(CpuMode.GUEST_KERNEL)
GUEST_USER_MODE = int(CpuMode.GUEST_USER)
KERNEL = int(FrameFlag.KERNEL)
GUEST = int(FrameFlag.GUEST)
SEARCHED = int(FrameFlag.SEARCHED)
LAST_STOP = int(max(StopReason))
STOP_SHIFT = unwound_chains.STOP_SHIFT
STOP_MASK = unwound_chains.STOP_MASK
EXACT_MARKERS = unwound_chains.EXACT_MARKERS
GUESSED_MARKERS = unwound_chains.GUESSED_MARKERS
SEARCHED_MARKERS = unwound_chains.SEARCHED_MARKERS
WAIT_KIND_BITS = waits.KIND_MASK << waits.KIND_SHIFT


class StackReader:
    def __init__(
        self,
        recording: Recording,
        data: Cursor,
        locator: FrameLocator,
        unwinder: Unwinder,
        system_calls: SystemCalls,
        options: ReadOptions,
        thread: I32,
    ) -> None:
        self.data = data
        self.thread = thread
        # By event. A tracepoint in `syscalls` has the user's registers, and so the user's mode.
        self.traces_system_calls = IntList()
        self.locator = locator
        self.unwinder = unwinder
        self.system_calls = system_calls
        self.unwinds = options.unwind_style != "none"
        self.state = UserState(self.data)
        self.max_stack = options.max_stack
        self.wants_stacks = self.wants_raw_chains = self.wants_names = False
        self.short_samples = ShortSamples(recording, data, unwinder, self.max_stack, thread)

    def prefetch(self, sample: SampleDecoder, space: I32) -> I32:
        """For a sample with a stack copy that is about to be added."""
        if self.wants_stacks:
            self.state.take(sample, space)
            self.unwinder.prefetch(self.state)
        return 0

    def add(
        self, batch: SampleBatch, index: I64, sample: SampleDecoder, space: I32, deferred: I64
    ) -> I32:
        """Gives sample `index` its leaf and its stack. `deferred` is as in PendingSamples."""
        self.space = space
        self.first_entry = batch.frames.count
        self.stack_flags = self.junk_count = 0
        self.is_unwound = False  # whether the stack is the unwinder's alone
        misc: I32 = u16_at(self.data, sample.start + 4)
        self.is_in_kernel = (
            sample.mode == KERNEL_MODE
            or misc & WAIT_KIND_BITS != 0
            or self.traces_system_calls.items[sample.event]
        )
        stop: I32 = self.add_stack(batch, sample, deferred) if self.wants_stacks else RECORDED
        if self.starts_at_leaf(sample):
            batch.leaves.items[index] = batch.frames.items[self.first_entry]
        else:
            flags: I32 = self.flags_of_first(sample.mode, sample.ip)
            batch.leaves.items[index] = self.frame_of(batch, sample.mode, sample.ip, flags)
        if batch.frames.count == self.first_entry:
            batch.addresses.append(sample.ip)
            batch.frames.append(batch.leaves.items[index])
        batch.stops.items[index] = stop
        batch.stack_flags.items[index] = self.stack_flags
        batch.junk_counts.items[index] = self.junk_count
        return 0

    def flags_of_first(self, mode: I32, address: U64) -> I32:
        """For the innermost address of a mode. In a system call, the user's is a return address."""
        if not (mode == USER_MODE and self.is_in_kernel and self.wants_names):
            return 0
        return RETURN if self.system_calls.before(self.space, address) == SYSTEM_CALL else 0

    def starts_at_leaf(self, sample: SampleDecoder) -> cython.bint:
        """Whether the unwinder's first frame is the leaf, which spares a search."""
        return (
            self.is_unwound
            and sample.mode == USER_MODE
            and self.unwinder.addresses.count > 0
            and self.unwinder.addresses.items[0] == sample.ip
            and not self.unwinder.flags.items[0]
        )

    def add_stack(self, batch: SampleBatch, sample: SampleDecoder, deferred_position: I64) -> I32:
        """Returns why the stack ended."""
        self.state.take(sample, self.space)
        unwinds: cython.bint = self.unwinds and min(sample.stack_at, sample.registers_at) > 0
        branch_types: U64 = sample.layouts.branch_types.items[sample.event]
        has_call_stack: cython.bint = sample.branch_count > 0 and branch_types & CALL_STACK != 0
        self.mode = USER_MODE
        if has_call_stack:  # of two accounts of the user stack, the frame pointers' is the worse
            self.add_chain(batch, sample, sample.chain_at, sample.chain_size, 1)
            return self.add_call_stack(batch, sample)
        if deferred_position:
            size: I64 = u64_at(self.data, deferred_position + 16)
            self.state.take_deferred_chain(deferred_position + 24, size)
        stop: I32 = (u16_at(self.data, sample.start + 4) >> STOP_SHIFT) & STOP_MASK
        was_unwound: cython.bint = RECORDED < stop <= LAST_STOP
        if was_unwound and not sample.abi:  # a snapshot may have a chain in place of its copy
            unwinds = False
        if not (unwinds or was_unwound or self.state.find_user_chain()):
            return self.add_chain(batch, sample, sample.chain_at, sample.chain_size, self.max_stack)
        self.add_chain(batch, sample, sample.chain_at, sample.chain_size, 0)
        self.unwinder.clear()
        if unwinds:
            self.is_unwound = batch.frames.count == self.first_entry
            if self.short_samples.is_short(sample):
                return self.add_short_sample(batch, sample)
            stop = self.unwinder.unwind(self.state, self.max_stack)
            return self.add_user_frames(batch, stop, self.thread)
        return (
            self.add_unwound_chain(batch, stop)
            if was_unwound
            else self.add_frame_pointer_chain(batch, sample)
        )

    def add_short_sample(self, batch: SampleBatch, sample: SampleDecoder) -> I32:
        stop: I32 = self.short_samples.unwind(sample, self.space)
        return self.add_user_frames(batch, stop, self.short_samples.entries_thread)

    def add_frame_pointer_chain(self, batch: SampleBatch, sample: SampleDecoder) -> I32:
        """The user part. It stays as it was recorded if it cannot be judged."""
        room: I32 = self.max_stack - (batch.frames.count - self.first_entry)
        stop: I32 = self.unwinder.follow_chain(self.state, room)
        if self.unwinder.addresses.count and not self.wants_raw_chains:
            return self.add_user_frames(batch, stop, self.thread)
        self.mode = USER_MODE
        size: I64 = self.state.find_user_chain()
        first: I64 = batch.frames.count
        if self.add_chain(batch, sample, self.state.user_chain_at, size, self.max_stack):
            return DEPTH_LIMIT
        self.mark_raw_chain(batch, first)
        return stop

    def mark_raw_chain(self, batch: SampleBatch, first: I64) -> I32:
        """Notes the unwinder's guesses, and its end, in the entries from `first` on."""
        sound: I64 = min(self.unwinder.addresses.count, batch.frames.count - first)
        index: I64
        for index in range(sound):
            flags: I32 = self.unwinder.flags.items[index]
            if flags & GUESSED:
                address: U64 = batch.addresses.items[first + index]
                batch.frames.items[first + index] = self.frame_of(batch, USER_MODE, address, flags)
                self.stack_flags |= flags
        self.junk_count = batch.frames.count - first - sound if sound else 0
        return 0

    def add_unwound_chain(self, batch: SampleBatch, stop: I32) -> I32:
        """The user part of a chain that we unwound; see perfdata/fields/unwound_chains.py."""
        markers: I32 = 1
        index: I64
        for index in range(self.state.find_user_chain()):
            address: U64 = u64_at(self.data, self.state.user_chain_at + 8 * index)
            if address == USER_MARKER:
                markers += 1
                continue
            if self.unwinder.addresses.count >= self.max_stack:
                return self.add_user_frames(batch, DEPTH_LIMIT, self.thread)
            flags: I32 = 0 if markers & EXACT_MARKERS else IN_CALL
            self.unwinder.addresses.append(address)
            self.unwinder.flags.append((flags | GUESSED) if markers & GUESSED_MARKERS else flags)
            if markers & SEARCHED_MARKERS:  # it tells of the stack, and parts no frames
                self.stack_flags |= SEARCHED
            markers = 0
        return self.add_user_frames(batch, stop, self.thread)

    def add_chain(
        self, batch: SampleBatch, sample: SampleDecoder, start: I64, size: I64, user_frames: I64
    ) -> I32:
        flags: I32 = 0  # all but the first address of each part are return addresses
        index: I64
        for index in range(size):
            address: U64 = u64_at(self.data, start + 8 * index)
            if address < LOWEST_MARKER:
                if self.mode == USER_MODE:
                    if not user_frames:
                        break
                    user_frames -= 1
                if batch.frames.count - self.first_entry >= self.max_stack:
                    return DEPTH_LIMIT
                self.add_frame(
                    batch, self.mode, address, flags or self.flags_of_first(self.mode, address)
                )
                if not flags and self.mode == USER_MODE and sample.abi and user_frames:
                    following: U64 = (
                        u64_at(self.data, start + 8 * index + 8) if index + 1 < size else 0
                    )
                    self.add_leaf_caller(batch, address, following)
                flags = RETURN
                continue
            flags = 0
            if address == KERNEL_MARKER:
                self.mode = KERNEL_MODE
            elif address == USER_MARKER:
                self.mode = USER_MODE
            elif address == GUEST_KERNEL_MARKER:
                self.mode = GUEST_KERNEL_MODE
            elif address in (GUEST_MARKER, GUEST_USER_MARKER):
                self.mode = GUEST_USER_MODE
            elif address == HYPERVISOR_MARKER:
                self.mode = HYPERVISOR_MODE
            else:  # a cookie follows, or a broken frame pointer led to this value
                break
        return RECORDED

    def add_leaf_caller(self, batch: SampleBatch, leaf: U64, next_address: U64) -> I32:
        caller: U64 = self.unwinder.leaf_caller(self.state, leaf)
        if caller and caller != next_address:
            self.add_frame(batch, USER_MODE, caller, RETURN)
        return 0

    def add_user_frames(self, batch: SampleBatch, stop: I32, thread: I32) -> I32:
        """Appends the unwinder's frames, whose entries are that thread's. Returns `stop`."""
        if self.unwinder.addresses.count and not self.unwinder.flags.items[0]:
            flags: I32 = self.flags_of_first(USER_MODE, self.unwinder.addresses.items[0])
            self.unwinder.flags.items[0] = flags
            if flags and self.unwinder.entries.count:
                self.unwinder.entries.items[0] = NO_ENTRY
        self.stack_flags |= self.locator.add_frames(batch, self.space, self.unwinder, thread)
        return stop

    def add_call_stack(self, batch: SampleBatch, sample: SampleDecoder) -> I32:
        """The hardware kept the calls that have not returned. Each source is a call instruction."""
        if batch.frames.count == self.first_entry:
            self.add_frame(batch, sample.mode, sample.ip, 0)
        index: I64
        for index in range(sample.branch_count):
            if batch.frames.count - self.first_entry >= self.max_stack:
                return DEPTH_LIMIT
            source: U64 = u64_at(self.data, sample.branches_at + 24 * index)
            if source:
                batch.addresses.append(source)
                batch.frames.append(self.locator.locate(batch, self.space, source, EITHER_SIDE))
        return RECORDED

    def add_frame(self, batch: SampleBatch, mode: I32, address: U64, flags: I32) -> I32:
        self.stack_flags |= flags
        batch.addresses.append(address)
        batch.frames.append(self.frame_of(batch, mode, address, flags))
        return 0

    def frame_of(self, batch: SampleBatch, mode: I32, address: U64, flags: I32) -> I32:
        if mode == KERNEL_MODE:
            return self.locator.locate(batch, self.locator.kernel_space, address, flags | KERNEL)
        if mode == USER_MODE:
            return self.locator.locate(batch, self.space, address, flags)
        if mode in (GUEST_KERNEL_MODE, GUEST_USER_MODE):
            flags |= GUEST if mode == GUEST_USER_MODE else GUEST | KERNEL
        return self.locator.locate(batch, 0, address, flags)  # we know only the host's mappings
