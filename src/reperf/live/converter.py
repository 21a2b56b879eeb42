"""Unwinds the samples that come from the rings, and writes them with plain callchains."""

from __future__ import annotations

import os
from collections.abc import Iterable
from enum import IntEnum

import cython

from reperf.base.types import Buffer
from reperf.kernel.syscall import BIG_ENDIAN
from reperf.live.machine_feed import MachineFeed
from reperf.live.running_code import RunningCode
from reperf.perfdata.constants import MAX_RECORD_SIZE, RecordType
from reperf.session.user_addresses import UserAddresses
from reperf.unwind.arch import machine_of_uname
from reperf.unwind.styles import make_unwinder

if not cython.compiled:
    from reperf.base.cursor import Cursor
    from reperf.base.lists import IntList, WordList
    from reperf.base.sorting import sorted_order
    from reperf.base.tally import Tally
    from reperf.base.types import I32, I64, U32, U64
    from reperf.inject.chain_writer import ChainWriter
    from reperf.machine.spaces import AddressSpaces
    from reperf.machine.tasks import TaskTable
    from reperf.perfdata.layouts import SampleLayouts
    from reperf.perfdata.samples import SampleDecoder
    from reperf.session.execs import Execs
    from reperf.unwind.base import (
        GUESSED,
        KERNEL_MODE,
        PAGE_ABSENT,
        RECORDED,
        STACK_TOO_SMALL,
        Unwinder,
        UserState,
        cause_of_guess,
    )

SAMPLE = int(RecordType.SAMPLE)
SWITCH = int(RecordType.SWITCH)
SWITCH_CPU_WIDE = int(RecordType.SWITCH_CPU_WIDE)
MAX_FRAMES = MAX_RECORD_SIZE // 8  # no record holds more


class Treatment(IntEnum):
    """What to do with an event's samples."""

    COPY = 0
    UNWIND = 1
    JUDGE = 2  # copy them, and count how their frame-pointer chains end


UNWIND = int(Treatment.UNWIND)
JUDGE = int(Treatment.JUDGE)


class SampleConverter:
    def __init__(
        self,
        feed: MachineFeed,
        layouts: SampleLayouts,
        treatments: Iterable[Treatment],
        depths: Iterable[int],
        running_code: RunningCode | None,
    ) -> None:
        """For each event, a treatment and the most frames to keep; 0 is no limit."""
        self.feed = feed
        self.running_code = running_code
        self.layouts = layouts
        self.treatments = IntList(treatments)
        self.depths = IntList([depth or MAX_FRAMES for depth in depths])
        self.positions = WordList()
        self.times = WordList()
        self.stacks = 0  # how many were counted
        self.skipped = 0  # those that lost their copy, and so count as RECORDED
        self.too_small = IntList()  # where the last call met a copy that was too small
        self.page_absent = IntList()  # and one that ended at a page that was not in memory
        self.follow_machine()

    def follow_machine(self) -> None:
        """Starts afresh with the machine's tables as they are now."""
        machine = self.feed.machine
        self.spaces: AddressSpaces = machine.spaces
        self.tasks: TaskTable = machine.tasks
        self.stops = Tally()  # by reason and object
        self.guesses = Tally()
        own = machine_of_uname(os.uname().machine)
        self.unwinder: Unwinder = make_unwinder("native", own, machine.spaces, machine.code)
        if self.running_code:
            self.unwinder.readers.running_shape = self.running_code.shape_at
        self.execs = Execs(machine, UserAddresses(lambda: own))

    def convert(self, records: Buffer) -> bytes:
        """The same records, in time order. The feed must have all the side band before them."""
        self.data = Cursor(records, "the rings", BIG_ENDIAN)
        self.sample = SampleDecoder(self.data, self.layouts)
        self.state = UserState(self.data)
        self.writer = ChainWriter(self.sample)
        self.too_small.count = self.page_absent.count = 0
        if self.running_code:
            self.unwinder.readers.round_number = self.running_code.start_round()
        self.scan()
        order: IntList = sorted_order(self.times)
        next_change: U64 = 0
        rank: I64
        for rank in range(order.count):
            time: U64 = self.times.items[order.items[rank]]
            if time >= next_change:
                next_change = self.feed.advance(time)
            self.add_record(self.positions.items[order.items[rank]])
        return self.writer.take()

    def scan(self) -> I32:
        self.positions.count = self.times.count = 0
        position: I64 = 0
        while position < len(self.data.data):
            kind: U32 = self.data.u32_at(position)
            if kind == SAMPLE:
                self.sample.read_time(position)
            else:
                self.sample.read_sample_id(position)
                # A recorder that is short of descriptors has its side band among the samples.
                if kind not in (SWITCH, SWITCH_CPU_WIDE):
                    self.feed.add(bytes(self.data.source[position : self.sample.end]))
            self.positions.append(position)
            self.times.append(self.sample.time)
            position = self.sample.end
        return 0

    def add_record(self, position: I64) -> I32:
        if self.data.u32_at(position) == SAMPLE:
            if self.sample.read_head(position) < 0:  # of no event, so no reader would take it
                return 0
            if self.treatments.items[self.sample.event] == UNWIND:
                return self.add_sample()
            if self.treatments.items[self.sample.event] == JUDGE:
                self.judge()
        return self.writer.copy(position, position + self.data.u16_at(position + 6))

    def add_sample(self) -> I32:
        self.sample.read_rest()
        lost_its_copy: cython.bint = self.sample.abi != 0 and not self.data.u64_at(
            self.sample.stack_at - 8
        )
        self.writer.begin()
        recorded: I64 = self.writer.add_recorded(lost_its_copy)
        if lost_its_copy:
            self.stops.add(RECORDED, 0)
            self.stacks += 1
            self.skipped += 1
            return self.writer.finish(RECORDED)
        return self.writer.finish(self.add_unwound(self.depths.items[self.sample.event] - recorded))

    def add_unwound(self, room: I32) -> I32:
        """Returns why the stack ended."""
        self.take_state()
        stop: I32 = self.unwinder.unwind(self.state, max(room, 0))
        index: I64
        for index in range(self.unwinder.addresses.count):
            address: U64 = self.unwinder.addresses.items[index]
            self.writer.add_unwound(address, self.unwinder.flags.items[index])
        if self.sample.stack_size or self.sample.mode != KERNEL_MODE:  # in exit, there is none
            self.count(stop)
        return stop

    def judge(self) -> I32:
        self.sample.read_rest()
        self.take_state()
        return self.count(self.unwinder.follow_chain(self.state, MAX_FRAMES))

    def take_state(self) -> I32:
        task: I32 = self.tasks.find(self.sample.pid, self.sample.tid)
        space: I32 = self.execs.take_sample(self.sample, task, 0)
        self.spaces.freeze()
        self.unwinder.clear()
        self.unwinder.prefetch(self.state)
        return self.state.take(self.sample, space)

    def count(self, stop: I32) -> I32:
        if self.sample.mode == KERNEL_MODE and not self.starts_in_a_program():
            return 0
        self.stacks += 1
        self.count_at(self.stops, stop, self.unwinder.addresses.count - 1)
        if stop == STACK_TOO_SMALL:
            self.too_small.append(self.sample.start)
        elif stop == PAGE_ABSENT:
            self.page_absent.append(self.sample.start)
        index: I64
        for index in range(1, self.unwinder.flags.count):
            flags: I32 = self.unwinder.flags.items[index]
            if flags & GUESSED:
                reason: I32 = cause_of_guess(
                    flags, self.unwinder.flags.items[index - 1], index == 1
                )
                return self.count_at(self.guesses, reason, index - 1)
        return 0

    def count_at(self, tally: Tally, reason: I32, frame: I64) -> I32:
        address: U64 = self.unwinder.addresses.items[frame] if frame >= 0 else self.sample.ip
        mapping: I32 = self.spaces.find(self.state.space, address)
        return tally.add(reason, self.spaces.objects.items[mapping])

    def starts_in_a_program(self) -> cython.bint:
        """In execve, the user registers point into one that is gone."""
        if not self.unwinder.addresses.count:
            return False
        return self.spaces.find(self.state.space, self.unwinder.addresses.items[0]) != 0
