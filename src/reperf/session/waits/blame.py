"""Makes the copy of a switch's sample say who blocked, and on what.

The kernel takes that sample inside its scheduler, which is the same place for every wait. So the
scheduler's frames go, and the sampled address becomes the one at which the program was stopped.
"""

from __future__ import annotations

import re

import cython

from reperf.machine.machine import Machine
from reperf.perfdata.constants import ChainMarker, CpuMode, Misc
from reperf.perfdata.fields import waits
from reperf.perfdata.fields.waits import WaitKind
from reperf.perfdata.stream.arena import Arena

if not cython.compiled:
    from reperf.base.cursor import Cursor
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64, U32, U64, U8s
    from reperf.machine.spaces import AddressSpaces
    from reperf.perfdata.layouts import IP_WORD, TIME_WORD
    from reperf.perfdata.samples import SampleDecoder
    from reperf.session.user_addresses import UserAddresses

KERNEL_MARKER = int(ChainMarker.KERNEL)
LOWEST_MARKER = int(ChainMarker.LOWEST)
USER_MODE, MODE_MASK = int(CpuMode.USER), int(Misc.CPU_MODE_MASK)
SLEEP, DISK = int(WaitKind.SLEEP), int(WaitKind.DISK)
KIND_SHIFT, KIND_MASK = waits.KIND_SHIFT, waits.KIND_MASK
BELOW_KIND = (1 << waits.KIND_SHIFT) - 1
SCHEDULES, WAITS_FOR_DISK, FORKS = 1, 2, 4  # what a kernel function does

_SCHEDULER = re.compile(r"(^|_)schedule(_|\.|$)|sched_switch|cond_resched|finish_task_switch")
# Besides the block layer's waits, those for a file system's journal, which are not marked as I/O.
_DISK = re.compile(
    r"io_schedule|^jbd2_|^xlog_|^xfs_buf_|^wait_(transaction_locked|current_trans)"
    r"|_fsync|_sync_file|fdatasync|^sync_(filesystem|inodes)|^wb_wait_for_completion"
)


class Blame:
    def __init__(self, arena: Arena, machine: Machine, user_addresses: UserAddresses) -> None:
        self.memory: U8s = arena.memory
        self.data: Cursor = arena.data
        self.machine = machine
        self.spaces: AddressSpaces = machine.spaces
        self.user_addresses = user_addresses
        self.addresses = Interner()
        self.roles = IntList()

    def rewrite(self, sample: SampleDecoder, deferred_position: I64, space: I32, kind: I32) -> I32:
        """`sample` has been read to its end, and is again. `kind` is a HeldSample's."""
        address: U64 = self.user_addresses.of(sample, deferred_position)
        roles: I32 = self.cut_scheduler(sample)
        if roles & (WAITS_FOR_DISK | FORKS) and kind & KIND_MASK in (SLEEP, DISK):
            kind = (kind & ~KIND_MASK) | (DISK if roles & WAITS_FOR_DISK else SLEEP)
        misc: U32 = self.data.u16_at(sample.start + 4) & BELOW_KIND
        if self.spaces.find(space, address):  # a kernel thread has none, nor has one in execve
            misc = (misc & ~MODE_MASK) | USER_MODE
        else:
            address = sample.ip
        self.put(sample.start + 4, misc | (kind << KIND_SHIFT), 2)
        if sample.head_offset(IP_WORD):
            self.put(sample.start + sample.head_offset(IP_WORD), address, 8)
        sample.read_head(sample.start)
        sample.read_rest()
        return 0

    def set_time(self, sample: SampleDecoder, time: U64) -> I32:
        """A row of time goes by the record's own."""
        if sample.head_offset(TIME_WORD):
            self.put(sample.start + sample.head_offset(TIME_WORD), time, 8)
        return 0

    def cut_scheduler(self, sample: SampleDecoder) -> I32:
        """Moves `sample.ip` to the first frame that stays. Returns the roles of all of them."""
        if sample.chain_size < 2 or self.data.u64_at(sample.chain_at) != KERNEL_MARKER:
            return 0
        roles: I32 = 0
        is_cutting: cython.bint = True
        index: I64
        for index in range(1, sample.chain_size):
            at: I64 = sample.chain_at + 8 * index
            address: U64 = self.data.u64_at(at)
            if not 0 < address < LOWEST_MARKER:
                break
            if index > 1:
                address -= 1  # it is a return address, but the first of a chain is read as exact
            role: I32 = self.role_of(address)
            roles |= role
            if is_cutting:
                self.put(at - 8, KERNEL_MARKER, 8)
                self.put(at, address, 8)
                sample.ip = address
                is_cutting = role & SCHEDULES != 0
        return roles

    def role_of(self, address: U64) -> I32:
        number: I32 = self.addresses.intern(0, address)
        if number == self.roles.count:
            self.machine.learn_build_ids()
            name, _ = self.machine.kernel_symbol(address) or ("", 0)
            role: I32 = SCHEDULES if _SCHEDULER.search(name) else 0
            role |= FORKS if re.search(waits.FORKING, name) else 0
            self.roles.append(role | WAITS_FOR_DISK if _DISK.search(name) else role)
        return self.roles.items[number]

    def put(self, at: I64, value: U64, size: I32) -> I32:
        index: I32
        for index in range(size):
            place: I32 = size - 1 - index if self.data.big_endian else index
            self.memory[at + place] = (value >> (8 * index)) & 0xFF
        return 0
