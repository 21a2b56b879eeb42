"""Finds the samples that were taken inside execve.

The kernel maps the new program while the user registers are still the old one's, and no record
says when it replaces those. Where the two programs overlap, the new one must not name that address.
"""

from __future__ import annotations

import cython

from reperf.machine.machine import Machine
from reperf.perfdata.constants import SampleType
from reperf.unwind.code_reader import CodeReaders

if not cython.compiled:
    from reperf.base.types import I32, I64, U64
    from reperf.machine.spaces import AddressSpaces
    from reperf.machine.tasks import TaskTable
    from reperf.perfdata.samples import SampleDecoder
    from reperf.session.user_addresses import UserAddresses
    from reperf.unwind.base import KERNEL_MODE
    from reperf.unwind.system_calls import OTHER_CODE, SYSTEM_CALL, UNKNOWN_CODE, SystemCalls


USER_ADDRESS_FIELDS = int(SampleType.CALLCHAIN | SampleType.REGS_USER)
LONGEST_EXEC = 5_000_000  # nanoseconds from its record until the new program runs


class Execs:
    def __init__(self, machine: Machine, user_addresses: UserAddresses) -> None:
        self.machine = machine
        self.spaces: AddressSpaces = machine.spaces
        self.tasks: TaskTable = machine.tasks
        self.user_addresses = user_addresses
        self.times_forgotten = -1

    def take_sample(self, sample: SampleDecoder, task: I32, deferred_position: I64) -> I32:
        """Takes the next sample in time, whose head has been read. Returns its address space."""
        process: I32 = self.tasks.processes.items[task]
        space: I32 = self.tasks.spaces.items[process]
        if not (self.tasks.exec_times.items[process] and sample.fields & USER_ADDRESS_FIELDS):
            return space
        if sample.mode == KERNEL_MODE:
            sample.read_head(sample.start)
            sample.read_rest()
            address: U64 = self.user_addresses.of(sample, deferred_position)
            if not self.spaces.find(space, address):
                return space
            if self.is_old_address(process, address, sample.time):
                self.spaces.freeze()
                return self.spaces.without(space, address, address + 1)
        self.tasks.end_exec(process)  # the new program has started
        return space

    def is_old_address(self, process: I32, address: U64, time: U64) -> cython.bint:
        """Whether it is the one that the old program's call of execve would return to."""
        if self.times_forgotten != self.tasks.times_forgotten:  # objects have new numbers
            self.times_forgotten = self.tasks.times_forgotten
            self.system_calls = SystemCalls(self.spaces, self.machine.code, CodeReaders())
        old_space: I32 = self.tasks.spaces_before_exec.items[process]
        old: I32 = self.system_calls.before(old_space, address) if old_space else UNKNOWN_CODE
        if old == OTHER_CODE:
            return False
        new: I32 = self.system_calls.before(self.tasks.spaces.items[process], address)
        if old == SYSTEM_CALL:  # a program that runs itself again has the same call, and its name
            return new != SYSTEM_CALL
        # The old program's file or mappings are missing, so only the time can tell.
        return new == OTHER_CODE and time < self.tasks.exec_times.items[process] + LONGEST_EXEC
