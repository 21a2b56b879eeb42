"""Pairs each system call's entry with its exit, and sums up their times and errors."""

from __future__ import annotations

import logging
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import cython

from reperf.perfdata.constants import CpuMode, Misc, RecordType
from reperf.perfdata.records import Comm, Mmap, Record, Task
from reperf.profile.sinks.field_columns import field_column
from reperf.profile.sinks.needs import Needs
from reperf.tracing.sink import required_events
from reperf.tracing.syscalls.abis import abis_of
from reperf.tracing.syscalls.choice import CallChoice

if TYPE_CHECKING:
    from reperf.session.session import Session

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, WordList
    from reperf.base.tally import Tally
    from reperf.base.types import I32, I64, LOW_HALF, U64
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.tracing.durations import Durations
    from reperf.tracing.sink import TraceSink

log = logging.getLogger(__name__)

ENTER, EXIT = 1, 2
NONE = -1
OTHER_ABI, HIDDEN = 1, 2  # the traits of a process
EXECS, FORKS = 1, 2  # what a call does
MAX_ERRNO = 4095

_MAPPINGS = Needs(side_records=frozenset({RecordType.MMAP, RecordType.MMAP2}))
# The kernel maps these at each exec, as high as the program's addresses go.
_KERNEL_PAGES = ("[vdso]", "[sigpage]")
_ROLES = dict.fromkeys(("execve", "execveat"), EXECS)
_ROLES |= dict.fromkeys(("clone", "clone3", "fork", "vfork"), FORKS)


class SyscallTimes(TraceSink):
    """A call is one number of one ABI. A row is a thread, or -1 for all, and one of `names`.

    A subclass shows each event. While a thread is in a call, its entry time is not 0.
    """

    def __init__(
        self,
        session: Session,
        choice: CallChoice,
        other_kinds: Mapping[int, Collection[int]],
        needs: Needs,
    ) -> None:
        self.enters = required_events(session, "raw_syscalls:sys_enter", "trace")
        exits = required_events(session, "raw_syscalls:sys_exit", "trace")
        kinds = {**other_kinds, ENTER: self.enters, EXIT: exits}
        TraceSink.__init__(self, session, kinds, needs | _MAPPINGS)
        self.choice = choice
        self.by_thread = choice.by_thread
        self.number = field_column(self.enters | exits, "id")
        self.result = field_column(exits, "ret")

        arch = session.machine.host.arch
        self.abis = abis_of(arch)
        if not self.abis[0].name:
            cause = f"reperf has no names for those of {arch}" if arch else "it names no machine"
            log.warning("the system calls of %s are numbers: %s", session.recording.name, cause)
        self.narrow_abis = IntList([abi.word_size == 4 for abi in self.abis])
        self.processes = Interner()  # only those that have ever had a trait
        self.process_traits = IntList()
        for pid in choice.hidden_pids:
            self._set_traits(pid, HIDDEN)

        self.calls = Interner()
        self.low_calls = IntList([NONE] * 2048)  # the same by number and ABI, without a hash
        self.call_names: list[str] = []
        self.kept_calls, self.roles = IntList(), IntList()
        self.name_numbers = IntList()
        self.names: list[str] = []
        self.exec_calls = IntList([self._call_named(abi, "execve") for abi in range(2)])

        self.entry_times, self.entry_calls = self.threads.column(), self.threads.column()
        self.exec_times = self.threads.column()  # not 0 until the new program's first event
        self.exec_callers = self.threads.column()  # of a leader: its last thread to try an exec
        self.events = 0
        self.thread_events = self.threads.column()
        self.rows = Interner()
        self.durations = Durations()
        self.untimed = WordList()  # by row: the calls whose entry is not known
        self.errors = Tally()  # by row and errno

    def add_record(self, record: Record) -> None:
        TraceSink.add_record(self, record)
        body = record.body
        if isinstance(body, Mmap) and body.path in _KERNEL_PAGES and record.mode != CpuMode.KERNEL:
            is_other = (body.start < 1 << 32) != self.narrow_abis[0]
            self._set_traits(body.pid, self.traits_of(body.pid) & HIDDEN | is_other)
        elif isinstance(body, Task) and body.pid != body.parent_pid:
            inherited = self.traits_of(body.parent_pid) & OTHER_ABI
            self._set_traits(body.pid, self.traits_of(body.pid) & HIDDEN | inherited)
        elif isinstance(body, Comm) and record.misc & Misc.COMM_EXEC:
            leader = self.threads.find(body.tid)
            self.exec_times[leader] = max(record.sample_id.time, 1)
            if not self.is_in_exec(leader):  # another thread made the call, and has taken its id
                self.entry_times[leader] = 0

    def add_sample(self, batch: SampleBatch, sample: I64, kind: I32) -> I32:
        thread: I32 = self.threads.of_sample(batch, sample)
        traits: I32 = self.traits_of(self.threads.pids.items[thread])
        if traits & HIDDEN:
            return 0
        if kind > EXIT:
            return self.show_other(batch, sample, thread, kind)
        number: I64 = self.number.int32(batch, sample)
        if number < 0:  # the exit of sigreturn, which has replaced all the registers
            self.events += 1
            return 0
        call: I32 = self.call_of(traits & OTHER_ABI, number)
        exec_time: U64 = self.exec_times.items[thread]
        self.exec_times.items[thread] = 0
        if kind == EXIT and exec_time and exec_time >= self.lost_until:
            if self.is_in_exec(self.exec_callers.items[thread]):
                thread = self.exec_callers.items[thread]
            call = self.exec_calls.items[traits & OTHER_ABI]  # the number may be the last program's
            if self.entry_times.items[thread]:
                call = self.entry_calls.items[thread]
        self.events += self.kept_calls.items[call]
        self.thread_events.items[thread] += self.kept_calls.items[call]
        if kind == EXIT:
            return self.add_exit(batch, sample, thread, call)
        self.show_enter(batch, sample, thread, call)
        self.entry_times.items[thread] = batch.times.items[sample]
        self.entry_calls.items[thread] = call
        if self.roles.items[call] == EXECS:
            leader: I32 = self.threads.find(self.threads.pids.items[thread])
            self.exec_callers.items[leader] = thread
        return 0

    def is_in_exec(self, thread: I32) -> cython.bint:
        if not self.entry_times.items[thread]:
            return False
        return self.roles.items[self.entry_calls.items[thread]] == EXECS

    def add_exit(self, batch: SampleBatch, sample: I64, thread: I32, call: I32) -> I32:
        is_narrow: cython.bint = self.narrow_abis.items[self.calls.owners.items[call]] != 0
        result: I64 = (
            self.result.int32(batch, sample) if is_narrow else self.result.number(batch, sample)
        )
        time: U64 = batch.times.items[sample]
        entered: I32 = self.entry_calls.items[thread]
        start: U64 = self.entry_times.items[thread]
        if entered != call or start > time or self.may_span_loss(start, time):
            self.entry_times.items[thread] = 0
        if self.kept_calls.items[call]:
            self.count(thread, call, time, result)
        self.show_exit(batch, sample, thread, call, result)
        self.entry_times.items[thread] = 0
        return 0

    def count(self, thread: I32, call: I32, time: U64, result: I64) -> I32:
        entry: U64 = self.entry_times.items[thread]
        if not (entry or result or self.by_thread) and self.roles.items[call] == FORKS:
            return 0  # a child returns from the call that its parent is counted for
        row: I32 = self.rows.intern(
            thread if self.by_thread else NONE, self.name_numbers.items[call]
        )
        if row == self.untimed.count:
            self.untimed.append(0)
        if entry:
            self.durations.add(row, time - entry)
        else:
            self.untimed.items[row] += 1
        if -MAX_ERRNO <= result < 0:
            self.errors.add(row, -result)
        return 0

    def traits_of(self, pid: I32) -> I32:
        if not self.process_traits.count:
            return 0
        process: I32 = self.processes.find(0, cython.cast(U64, pid) & LOW_HALF)
        return self.process_traits.items[process] if process >= 0 else 0

    def call_of(self, abi: I32, number: U64) -> I32:
        slot: I64 = 2 * number + abi
        if slot < self.low_calls.count and self.low_calls.items[slot] >= 0:
            return self.low_calls.items[slot]
        call: I32 = self.calls.intern(abi, number)
        if call == self.kept_calls.count:
            self.learn(abi, number)
        if slot < self.low_calls.count:
            self.low_calls.items[slot] = call
        return call

    def learn(self, abi: I32, number: U64) -> I32:
        with cython.gil:
            self._add_call(self.abis[abi].call_name(number))
        return 0

    def show_enter(self, batch: SampleBatch, sample: I64, thread: I32, call: I32) -> I32:
        return 0

    def show_exit(
        self, batch: SampleBatch, sample: I64, thread: I32, call: I32, result: I64
    ) -> I32:
        return 0

    def show_other(self, batch: SampleBatch, sample: I64, thread: I32, kind: I32) -> I32:
        return 0

    def _add_call(self, name: str) -> None:
        is_shared = not name.startswith("syscall_") and name in self.names
        if not is_shared:
            self.names.append(name)
        self.name_numbers.append(self.names.index(name) if is_shared else len(self.names) - 1)
        self.call_names.append(name)
        self.roles.append(_ROLES.get(name, 0))
        self.kept_calls.append(self.choice.keeps(name))

    def _call_named(self, abi: int, name: str) -> int:
        numbers = [number for number, each in self.abis[abi].calls.items() if each == name]
        return self.call_of(abi, min(numbers, default=LOW_HALF))

    def _set_traits(self, pid: int, traits: int) -> None:
        if traits != self.traits_of(pid):
            process = self.processes.intern(0, pid & LOW_HALF)
            self.process_traits.resize(len(self.processes), 0)
            self.process_traits[process] = traits
