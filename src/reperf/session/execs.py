"""Finds the samples that were taken inside execve.

The kernel maps the new program while the user registers are still the old one's, and no record
says when it replaces those. Where the two programs overlap, the new one must not name that address.
"""

from __future__ import annotations

from collections.abc import Callable

import cython

from reperf.machine.machine import Machine
from reperf.machine.spaces import EMPTY_SPACE
from reperf.perfdata.constants import SampleType
from reperf.unwind.code_reader import CodeReaders

if not cython.compiled:
    from reperf.base.types import I32, I64, U64
    from reperf.machine.spaces import AddressSpaces
    from reperf.machine.tasks import TaskTable
    from reperf.perfdata.samples import SampleDecoder
    from reperf.session.user_addresses import UserAddresses
    from reperf.unwind.base import KERNEL_MODE
    from reperf.unwind.system_calls import OTHER_CODE, SYSTEM_CALL, SystemCalls


USER_ADDRESS_FIELDS = int(SampleType.CALLCHAIN | SampleType.REGS_USER)


class Execs:
    """It is shown the samples in time order."""

    def __init__(self, machine: Machine, elf_machine: Callable[[], int]) -> None:
        self.machine = machine
        self.spaces: AddressSpaces = machine.spaces
        self.tasks: TaskTable = machine.tasks
        self.user_addresses = UserAddresses(elf_machine)
        self.times_forgotten = -1

    def space_of(self, sample: SampleDecoder, task: I32, deferred_position: I64) -> I32:
        """That of the user addresses of a sample whose head has been read."""
        process: I32 = self.tasks.processes.items[task]
        space: I32 = self.tasks.spaces.items[process]
        old_space: I32 = self.tasks.spaces_before_exec.items[process]
        if not old_space or not sample.fields & USER_ADDRESS_FIELDS:
            return space
        if sample.mode == KERNEL_MODE:
            sample.read_head(sample.start)
            sample.read_rest()
            address: U64 = self.user_addresses.of(sample, deferred_position)
            if not self.spaces.find(space, address):
                return space
            if self.is_call_of_execve(address, old_space, space):
                return EMPTY_SPACE
        self.tasks.spaces_before_exec.items[process] = EMPTY_SPACE  # the new program has started
        return space

    def is_call_of_execve(self, address: U64, old_space: I32, space: I32) -> cython.bint:
        """A program that runs itself again has the same code there, and keeps its names."""
        if self.times_forgotten != self.tasks.times_forgotten:  # objects have new numbers
            self.times_forgotten = self.tasks.times_forgotten
            self.system_calls = SystemCalls(self.spaces, self.machine.code, CodeReaders())
        old: I32 = self.system_calls.before(old_space, address)
        if old == OTHER_CODE:
            return False
        new: I32 = self.system_calls.before(space, address)
        return new != old and new != SYSTEM_CALL
