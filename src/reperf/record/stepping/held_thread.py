"""Follows a running thread from branch to branch, and leaves it as it was."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from reperf.perfdata.fields.branch_flags import BranchType
from reperf.record.stepping import x86
from reperf.record.stepping.brake import Brake, OpenEvent
from reperf.record.stepping.ptrace import Registers, Tracee
from reperf.record.stepping.threads import Thread
from reperf.tuples import NamedTuple

_RESUME_FLAG = 0x1_0000  # lets one instruction pass a breakpoint
_LONG_MODE_CODE_SEGMENT = 0x33
_MOST_STOPS_PER_BRANCH = 32
_REFUSED = (
    "ptrace was refused; it needs CAP_SYS_PTRACE, or your own program, no debugger attached, "
    "and kernel.yama.ptrace_scope=0"
)


class Untraceable(Exception):
    """Why a running thread gives no sample."""


class Branch(NamedTuple):
    source: int
    target: int
    branch_type: BranchType


class Memory:
    """A stopped thread's memory."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def read(self, address: int, size: int) -> bytes:
        """As many of the bytes as are mapped."""
        try:
            return os.pread(self._descriptor, size, address)
        except (OSError, OverflowError):
            return b""


class HeldThread:
    """A thread stopped between two instructions of its own."""

    def __init__(self, brake: Brake, memory: Memory) -> None:
        self.thread = brake.thread
        self.memory = memory
        self.registers: Registers = brake.tracee.registers()
        self._brake = brake
        self._entry_stack_pointers: list[int] = []  # of the calls that we saw and are still open

    def is_frameless(self) -> bool:
        """Whether we know that the return address is on top of the stack."""
        return self._entry_stack_pointers[-1:] == [self.registers.sp]

    def follow(self, depth: int) -> list[Branch] | None:
        """Runs through up to `depth` taken branches, and returns them newest first.

        A signal ends the trace early. None if the thread strayed from the path that we foresaw,
        since it may then have taken other branches.
        """
        branches: list[Branch] = []
        here = x86.next_waypoint(self.registers.ip, self.memory.read)
        if here.address != self.registers.ip and not self._run(self.registers.ip, here.address):
            return None
        for _ in range(depth * _MOST_STOPS_PER_BRANCH):
            if not self._brake.is_holding or self.registers.ip != here.address:
                break
            target = x86.successor(here, self.registers, self.memory.read)
            if target is None:
                break
            branch = _taken_branch(here, target)
            if branch and len(branches) + 1 == depth:
                following = x86.Waypoint(target, None)
            else:
                following = x86.next_waypoint(target, self.memory.read)
            stack_pointer = self.registers.sp
            is_on_path = self._run(target, following.address)
            is_interrupted = self._brake.stop and not self._brake.is_holding
            if is_interrupted and self.registers.ip == here.address:
                break  # the signal came before the branch
            if not is_on_path:
                return None
            if branch:
                branches.append(branch)
                self._track_calls(branch.branch_type, stack_pointer)
            here = following
        return branches[::-1]

    def _run(self, start: int, end: int) -> bool:
        """Lets the thread run to `end`. Whether it stopped there, or on the way from `start`."""
        if end == self.registers.ip and not self.registers.flags & _RESUME_FLAG:
            self.registers.flags |= _RESUME_FLAG  # a loop: we want its next trip
            self._brake.tracee.set_registers(self.registers)
        self._brake.run_to(end)
        if self._brake.stop is None:
            return False
        self.registers = self._brake.tracee.registers()
        first = end if self._brake.is_holding else start
        return bool(first <= self.registers.ip <= end)

    def _track_calls(self, branch_type: BranchType, stack_pointer: int) -> None:
        if branch_type in (BranchType.CALL, BranchType.IND_CALL):
            self._entry_stack_pointers.append(stack_pointer - 8)
        elif branch_type is BranchType.RET:
            del self._entry_stack_pointers[-1:]


def _taken_branch(waypoint: x86.Waypoint, target: int) -> Branch | None:
    if not waypoint.branch_type or waypoint.instruction is None:
        return None
    falls_through = target == waypoint.address + waypoint.instruction.size
    if waypoint.branch_type is BranchType.COND and falls_through:
        return None
    return Branch(waypoint.address, target, waypoint.branch_type)


@contextmanager
def hold(thread: Thread, open_event: OpenEvent) -> Iterator[HeldThread | None]:
    """Holds the thread for the block. None if it slept or was stopped before our timer fired.

    Call this in a thread that then ends: only that lets go of a sleeping tracee without waking it.
    """
    brake = Brake(thread, _attach(thread), open_event)
    try:
        if not brake.catch():
            yield None
            return
        with open(f"/proc/{thread.pid}/task/{thread.tid}/mem", "rb", buffering=0) as memory:
            held = HeldThread(brake, Memory(memory.fileno()))
            if held.registers.cs != _LONG_MODE_CODE_SEGMENT:
                raise Untraceable("the program is not 64-bit")
            yield held
    finally:
        brake.release()


def _attach(thread: Thread) -> Tracee:
    """A thread that has just ended refuses too, and after an exec another one has its id."""
    for _ in range(2):
        with suppress(PermissionError):
            return Tracee(thread.tid)
        if thread.has_exited():
            raise ProcessLookupError(thread.tid)
    raise Untraceable(_REFUSED)
