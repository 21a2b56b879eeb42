"""Decodes and unwinds a run of samples without the GIL. Each thread has one of these."""

from __future__ import annotations

from typing import NamedTuple

import cython

from reperf.machine.machine import Machine
from reperf.perfdata.constants import BranchSampleType, ChainMarker, CpuMode
from reperf.perfdata.reader import Recording
from reperf.profile.frames import FrameTable
from reperf.profile.options import ReadOptions
from reperf.unwind.outcome import FrameFlag, StopReason

if not cython.compiled:
    from reperf.machine.spaces import AddressSpaces
    from reperf.native.lists import IntList
    from reperf.native.types import I32, I64, U64
    from reperf.perfdata.samples import SampleDecoder
    from reperf.profile.batch import SampleBatch
    from reperf.profile.locator import EITHER_SIDE, FrameLocator
    from reperf.profile.turns import Turns
    from reperf.unwind.base import Unwinder, UserState

LOWEST_MARKER = int(ChainMarker.LOWEST)
KERNEL_MARKER = int(ChainMarker.KERNEL)
USER_MARKER = int(ChainMarker.USER)
HYPERVISOR_MARKER = int(ChainMarker.HYPERVISOR)
GUEST_MARKER = int(ChainMarker.GUEST)
GUEST_KERNEL_MARKER = int(ChainMarker.GUEST_KERNEL)
GUEST_USER_MARKER = int(ChainMarker.GUEST_USER)
CALL_STACK = int(BranchSampleType.CALL_STACK)
KERNEL_MODE = int(CpuMode.KERNEL)
USER_MODE = int(CpuMode.USER)
FOREIGN_MODE = int(CpuMode.HYPERVISOR)  # whose mappings, like a guest's, we do not know
RETURN = int(FrameFlag.RETURN)
KERNEL = int(FrameFlag.KERNEL)
RECORDED = int(StopReason.RECORDED)
ROOT = int(StopReason.ROOT)
DEPTH_LIMIT = int(StopReason.DEPTH_LIMIT)


def move_field(word: U64, start: I32, width: I32) -> U64:
    return (word >> 64 - start - width & (1 << width) - 1) << start


def little_endian_flags(word: U64) -> U64:
    """A big-endian machine lays a branch's bit fields out from the top of the word."""
    flags: U64 = move_field(word, 4, 16) | move_field(word, 20, 4) | move_field(word, 24, 2)
    flags |= move_field(word, 26, 4) | move_field(word, 30, 3)
    bit: I32
    for bit in range(4):
        flags |= move_field(word, bit, 1)
    return flags


class Wanted(NamedTuple):
    """Which of the costly columns of a batch to fill."""

    stacks: bool
    branches: bool
    data_frames: bool


class Worker:
    def __init__(
        self,
        recording: Recording,
        machine: Machine,
        frames: FrameTable,
        unwinder: Unwinder,
        options: ReadOptions,
    ) -> None:
        self.data = recording.arena.data
        self.sample = SampleDecoder(self.data, recording.layouts)
        self.spaces: AddressSpaces = machine.spaces
        self.locator = FrameLocator(machine.spaces, frames)
        self.unwinder = unwinder
        self.unwinds = options.unwind_style != "none"
        self.state = UserState(self.data)
        self.max_stack = options.max_stack
        self.filters_branches = bool(options.filters.branch_dso)

    def want(self, wanted: Wanted, branch_objects: IntList) -> None:
        """`branch_objects` says, for each object, whether the branch filter keeps it."""
        self.wants_stacks, self.wants_branches, self.wants_data_frames = wanted
        self.branch_objects = branch_objects

    def fill(self, turns: Turns, batch: SampleBatch, first: I64, last: I64) -> None:
        """The batch is of use once its new frames are settled."""
        turn: I64
        batch.clear()
        self.batch = batch
        self.locator.fresh = batch.new_frames
        with cython.nogil:
            for turn in range(first, last):
                self.data.prefetch(turns.positions.items[min(turn + 2, last - 1)], 512)
                self.add_sample(turns, turn)

    def add_sample(self, turns: Turns, turn: I64) -> I32:
        self.sample.read_head(turns.positions.items[turn])
        self.sample.read_rest()
        self.space = turns.spaces.items[turn]
        self.kernel_space = turns.kernel_spaces.items[turn]
        self.locator.use_kernel(self.kernel_space)
        self.batch.count += 1
        self.batch.positions.append(turns.positions.items[turn])
        self.batch.events.append(turns.events.items[turn])
        self.batch.threads.append(turns.threads.items[turn])
        self.batch.times.append(turns.times.items[turn])
        self.batch.periods.append(turns.periods.items[turn])
        self.batch.cpus.append(self.sample.cpu)
        self.batch.ips.append(self.sample.ip)
        self.batch.data_addresses.append(self.sample.data_address)
        self.batch.raw_positions.append(self.sample.raw_at)
        self.batch.raw_sizes.append(self.sample.raw_size)
        self.batch.leaves.append(self.frame_of(self.sample.mode, self.sample.ip, 0))
        if self.wants_data_frames:
            address: U64 = self.sample.data_address
            self.batch.data_frames.append(self.locator.locate(self.space, address, EITHER_SIDE))

        self.first_entry = self.batch.frames.count
        deferred: I64 = turns.deferred_positions.items[turn]
        self.batch.stops.append(self.add_stack(deferred) if self.wants_stacks else RECORDED)
        if self.batch.frames.count == self.first_entry:
            self.add_frame(self.sample.mode, self.sample.ip, 0)
        self.batch.stack_starts.append(self.batch.frames.count)
        if self.wants_branches:
            self.add_branches()
        self.batch.branch_starts.append(self.batch.sources.count)
        return 0

    def add_stack(self, deferred_position: I64) -> I32:
        """Returns why the stack ended."""
        self.state.space = self.space
        self.state.abi = self.sample.abi
        self.state.register_mask = self.sample.register_mask
        self.state.registers_at = self.sample.registers_at
        self.state.stack_at = self.sample.stack_at
        self.state.stack_size = self.sample.stack_size
        unwinds: cython.bint = (
            self.unwinds and min(self.sample.stack_at, self.sample.registers_at) > 0
        )
        branch_types: U64 = self.sample.layouts.branch_types.items[self.sample.event]
        has_call_stack: cython.bint = (
            self.sample.branch_count > 0 and branch_types & CALL_STACK != 0
        )
        # Of two accounts of the user stack, the frame pointers' is the worse.
        user_frames: I64 = 1 if has_call_stack else 0 if unwinds else self.max_stack
        self.mode = USER_MODE
        stop: I32 = self.add_chain(self.sample.chain_at, self.sample.chain_size, user_frames)
        if has_call_stack:
            return self.add_call_stack()
        if unwinds:
            return self.add_unwound()
        if deferred_position:
            self.mode = USER_MODE
            size: I64 = self.data.u64_at(deferred_position + 16)
            return self.add_chain(deferred_position + 24, size, user_frames)
        return stop

    def add_chain(self, start: I64, size: I64, user_frames: I64) -> I32:
        flags: I32 = 0  # the first address of each part is exact; the others are return addresses
        index: I64
        for index in range(size):
            address: U64 = self.data.u64_at(start + 8 * index)
            if address < LOWEST_MARKER:
                if self.mode == USER_MODE:
                    if not user_frames:
                        break
                    user_frames -= 1
                if self.batch.frames.count - self.first_entry >= self.max_stack:
                    return DEPTH_LIMIT
                self.add_frame(self.mode, address, flags)
                if not flags and self.mode == USER_MODE and self.sample.abi and user_frames:
                    following: U64 = (
                        self.data.u64_at(start + 8 * index + 8) if index + 1 < size else 0
                    )
                    self.add_leaf_caller(address, following)
                flags = RETURN
                continue
            flags = 0
            if address == KERNEL_MARKER:
                self.mode = KERNEL_MODE
            elif address == USER_MARKER:
                self.mode = USER_MODE
            elif address in (
                HYPERVISOR_MARKER,
                GUEST_MARKER,
                GUEST_KERNEL_MARKER,
                GUEST_USER_MARKER,
            ):
                self.mode = FOREIGN_MODE
            else:  # a cookie follows, or a broken frame pointer led to this value
                break
        return RECORDED

    def add_leaf_caller(self, leaf: U64, next_address: U64) -> I32:
        caller: U64 = self.unwinder.leaf_caller(self.state, leaf)
        if caller and caller != next_address:
            self.add_frame(USER_MODE, caller, RETURN)
        return 0

    def add_unwound(self) -> I32:
        if not self.sample.abi and not self.space and self.sample.mode == KERNEL_MODE:
            return ROOT  # a kernel thread
        self.unwinder.addresses.count = self.unwinder.flags.count = 0
        stop: I32 = self.unwinder.unwind(self.state, self.max_stack)
        index: I64
        for index in range(self.unwinder.addresses.count):
            self.add_frame(
                USER_MODE, self.unwinder.addresses.items[index], self.unwinder.flags.items[index]
            )
        return stop

    def add_call_stack(self) -> I32:
        """The hardware kept the calls that have not returned. Each source is a call instruction."""
        if self.batch.frames.count == self.first_entry:
            self.add_frame(self.sample.mode, self.sample.ip, 0)
        index: I64
        for index in range(self.sample.branch_count):
            if self.batch.frames.count - self.first_entry >= self.max_stack:
                return DEPTH_LIMIT
            source: U64 = self.data.u64_at(self.sample.branches_at + 24 * index)
            if source:
                self.add_frame(self.mode_of(source), source, 0)
        return RECORDED

    def add_branches(self) -> I32:
        first: I64 = self.batch.sources.count
        count: I64 = self.sample.branch_count
        self.data.gather(self.sample.branches_at, 24, count, self.batch.sources)
        self.data.gather(self.sample.branches_at + 8, 24, count, self.batch.targets)
        self.data.gather(self.sample.branches_at + 16, 24, count, self.batch.branch_flags)
        if count and self.sample.branch_counters_at:
            self.data.gather(self.sample.branch_counters_at, 8, count, self.batch.branch_counters)
        self.batch.branch_counters.resize(first + count, 0)
        entry: I64
        for entry in range(first, first + count if self.data.big_endian else first):
            self.batch.branch_flags.items[entry] = little_endian_flags(
                self.batch.branch_flags.items[entry]
            )
        if self.filters_branches:
            self.filter_branches(first)
        self.locator.locate_rest(self.space, self.batch.sources, self.batch.source_frames)
        return self.locator.locate_rest(self.space, self.batch.targets, self.batch.target_frames)

    def filter_branches(self, first: I64) -> I32:
        kept: I64 = first
        entry: I64
        for entry in range(first, self.batch.sources.count):
            source: U64 = self.batch.sources.items[entry]
            target: U64 = self.batch.targets.items[entry]
            if self.is_in_branch_object(source) and self.is_in_branch_object(target):
                self.batch.sources.items[kept] = source
                self.batch.targets.items[kept] = target
                self.batch.branch_flags.items[kept] = self.batch.branch_flags.items[entry]
                self.batch.branch_counters.items[kept] = self.batch.branch_counters.items[entry]
                kept += 1
        self.batch.sources.count = self.batch.targets.count = kept
        self.batch.branch_flags.count = self.batch.branch_counters.count = kept
        return 0

    def add_frame(self, mode: I32, address: U64, flags: I32) -> I32:
        self.batch.addresses.append(address)
        self.batch.frames.append(self.frame_of(mode, address, flags))
        return 0

    def frame_of(self, mode: I32, address: U64, flags: I32) -> I32:
        if mode == KERNEL_MODE:
            return self.locator.locate(self.kernel_space, address, flags | KERNEL)
        return self.locator.locate(self.space if mode == USER_MODE else 0, address, flags)

    def mode_of(self, address: U64) -> I32:
        is_mapped: cython.bint = self.spaces.find(self.space, address) != 0
        return (
            KERNEL_MODE
            if not is_mapped and self.spaces.find(self.kernel_space, address)
            else USER_MODE
        )

    def is_in_branch_object(self, address: U64) -> bool:
        space: I32 = self.kernel_space if self.mode_of(address) == KERNEL_MODE else self.space
        return (
            self.branch_objects.items[self.spaces.objects.items[self.spaces.find(space, address)]]
            != 0
        )
