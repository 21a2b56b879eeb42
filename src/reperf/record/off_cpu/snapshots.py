"""Samples the threads that sleep, of which the kernel says nothing until they wake.

It does so as the events start and stop. Where the kernel samples no switches, it also looks for
long sleeps all along. `perfdata/fields/waits.py` says how a reader knows these samples.
"""

import logging
import math
import time
from collections.abc import Callable, Mapping
from typing import Protocol

from reperf.kernel.syscall import BIG_ENDIAN
from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import MAX_RECORD_SIZE, AttrFlag, ChainMarker, CpuMode, SampleType
from reperf.perfdata.events import OFF_CPU_NAME
from reperf.perfdata.fields import unwound_chains
from reperf.perfdata.fields.waits import AT_END, KIND_SHIFT, UNDISTURBED, MadeSample, WaitKind
from reperf.record.events.attributes import keeps_stack_copies
from reperf.record.events.event_set import EventSet
from reperf.record.off_cpu.events import USUAL_THRESHOLD
from reperf.record.off_cpu.sleepers import (
    KernelStacks,
    Sleep,
    UserStack,
    last_cpu_of,
    sleep_of,
    user_stack_of,
)
from reperf.record.off_cpu.threads import WatchedThreads
from reperf.record.options import RecordOptions
from reperf.record.side_band import ENCODER, RecordMaker
from reperf.record.untold_losses import UntoldLosses
from reperf.tuples import NamedTuple
from reperf.unwind.outcome import FrameFlag, Stack, StopReason

log = logging.getLogger(__name__)

_MOST_FRAMES = 2000  # with their markers, they fit a record
_LARGEST_COPY = MAX_RECORD_SIZE // 8 * 8 - 4096  # the rest of the record must fit too
_PAUSE_FOR_WORK = 9  # so that looking at many threads takes a tenth of a CPU at most


class Unwound(NamedTuple):
    stack: Stack
    abi: int
    registers: dict[int, int]  # by perf's numbers


class UnwindsSleepers(Protocol):
    def unwind_sleeper(self, pid: int, tid: int, found: UserStack, limit: int) -> Unwound: ...


class Snapshots:
    def __init__(
        self,
        events: EventSet,
        options: RecordOptions,
        command_pid: int | None,
        born: Mapping[int, int],
        unwinder: UnwindsSleepers | None,
        read_kallsyms: Callable[[], bytes],
    ) -> None:
        index = [event.name for event in events.events].index(OFF_CPU_NAME)
        event = events.events[index]
        self.group = next(n for n, group in enumerate(events.groups) if event in group.events)
        self._attr = EventAttr.parse(events.stored()[index].attr, BIG_ENDIAN)
        self._id = events.ids[index][0]
        self._clock = options.clock
        maker = RecordMaker(self._attr.sample_type, self._id)
        self._losses = UntoldLosses(events, maker, options.clock)
        self._unwinder = unwinder
        inherit = AttrFlag.INHERIT in event.attr.flags
        self._threads = WatchedThreads(events.target, command_pid, inherit, event.cgroup, born)
        self._kernel_stacks = KernelStacks(read_kallsyms)
        self._has_kernel = AttrFlag.EXCLUDE_KERNEL not in self._attr.flags
        threshold = options.off_cpu_threshold or USUAL_THRESHOLD
        # A sleep is taken when it is met twice, so this leaves some time to spare.
        self._interval = math.inf if self._has_kernel else threshold / 3
        self._next_look = math.inf
        self._known: dict[int, tuple[Sleep, MadeSample]] = {}
        self._last_met: dict[int, Sleep] = {}
        self._made: list[bytes] = []
        self._is_running = self._has_warned = False

    def prepare(self) -> None:
        """Does the slow part of `begin`, before the events run and fill their rings."""
        if not self._is_running:
            for pid, tid in self._threads:
                self._sample(pid, tid, sleep_of(pid, tid))

    def begin(self, is_new: bool = False) -> None:
        """The events have just started. A command that `is_new` has not slept before."""
        if not self._is_running:
            self._is_running = True
            self._next_look = time.monotonic() + self._interval
            if not is_new:
                self._take_all(0)

    def end(self) -> None:
        """The events have just stopped."""
        if self._is_running:
            self._is_running = False
            self._next_look = math.inf
            self._take_all(AT_END)

    def mark(self) -> None:
        """A file ends while the events go on. This tells its reader how long the sleeps lasted."""
        if self._is_running:
            self._take_all(0)

    def seconds_left(self) -> float:
        return max(self._next_look - time.monotonic(), 0)

    def take(self) -> bytes:
        """The records that were made since the last call. It looks for more, if it is time."""
        if not self.seconds_left():
            self._look_for_long_sleeps()
        self._made.append(self._losses.take())
        made, self._made = self._made, []
        return b"".join(made)

    def _take_all(self, marks: int) -> None:
        now = time.clock_gettime_ns(self._clock)
        before, threads, count = dict(self._known), list(self._threads), len(self._made)
        for pid, tid in threads:
            if not (sample := self._sample(pid, tid, sleep_of(pid, tid))):
                continue
            if before.get(tid) == self._known[tid]:
                self._write(sample._replace(time=now), marks | UNDISTURBED)
            else:  # it may have been in another sleep until now
                self._write(sample._replace(time=now) if marks else sample, marks)
        if marks and threads and len(self._made) == count:  # one may be waiting for a CPU
            self._write(MadeSample(0, 0, now), marks | (WaitKind.CPU << KIND_SHIFT))
        self._known = {tid: self._known[tid] for _, tid in threads if tid in self._known}

    def _look_for_long_sleeps(self) -> None:
        started = time.thread_time()
        last_met, self._last_met = self._last_met, {}
        known, self._known = self._known, {}
        for pid, tid in self._threads:
            if not (sleep := sleep_of(pid, tid)):
                continue
            self._last_met[tid] = sleep
            if tid in known and known[tid][0] == sleep:
                self._known[tid] = known[tid]
            elif last_met.get(tid) == sleep and (sample := self._sample(pid, tid, sleep)):
                self._write(sample, 0)
        spent = time.thread_time() - started
        self._next_look = time.monotonic() + max(self._interval, _PAUSE_FOR_WORK * spent)

    def _write(self, sample: MadeSample, marks: int) -> None:
        marked = sample._replace(misc=sample.misc | marks)
        self._made.append(marked.pack(ENCODER, self._attr, self._id))

    def _sample(self, pid: int, tid: int, sleep: Sleep | None) -> MadeSample | None:
        """None unless the thread is in that sleep all the while."""
        if sleep is None:
            return None
        if tid in self._known and self._known[tid][0] == sleep:
            return self._known[tid][1]
        now = time.clock_gettime_ns(self._clock)
        kernel = self._kernel_stacks.of(pid, tid) if self._has_kernel else []
        user = self._user_stack(pid, tid)
        cpu = last_cpu_of(pid, tid) if SampleType.CPU in self._attr.sample_type else -1
        if sleep_of(pid, tid) != sleep:
            return None
        misc = (CpuMode.KERNEL if kernel else CpuMode.USER) | (sleep.kind << KIND_SHIFT)
        address = kernel[0] if kernel else user.pc if user else 0
        sample = MadeSample(pid, tid, now, misc, address, cpu)
        if kernel and AttrFlag.EXCLUDE_CALLCHAIN_KERNEL not in self._attr.flags:
            sample = sample._replace(chain=[ChainMarker.KERNEL, *kernel])
        if user and self._unwinder:
            unwound = self._unwinder.unwind_sleeper(pid, tid, user, _MOST_FRAMES)
            sample = self._with_user_stack(sample, user, unwound)
        self._known[tid] = sleep, sample
        return sample

    def _user_stack(self, pid: int, tid: int) -> UserStack | None:
        try:
            return user_stack_of(pid, tid)
        except PermissionError:
            if not self._has_warned:
                log.warning(
                    "thread %d is asleep, and its stack is closed to us, so that wait has none; "
                    "run as root, or: sudo sysctl kernel.yama.ptrace_scope=0",
                    tid,
                )
            self._has_warned = True
            return None

    def _with_user_stack(self, sample: MadeSample, user: UserStack, found: Unwound) -> MadeSample:
        attr = self._attr
        if keeps_stack_copies(attr) and not _rests_on_search(found.stack):
            numbers = (n for n in range(64) if (attr.sample_regs_user >> n) & 1)
            registers = [found.abi, *(found.registers.get(number, 0) for number in numbers)]
            size = min(attr.sample_stack_user, _LARGEST_COPY)
            return sample._replace(registers=registers, stack=user.memory[:size])
        if AttrFlag.EXCLUDE_CALLCHAIN_USER in attr.flags and not keeps_stack_copies(attr):
            return sample
        chain = list(sample.chain)
        for address, flags in found.stack.frames:
            markers = 0 if flags & FrameFlag.IN_CALL else unwound_chains.EXACT_MARKERS
            markers += unwound_chains.GUESSED_MARKERS if flags & FrameFlag.GUESSED else 0
            markers += unwound_chains.SEARCHED_MARKERS if flags & FrameFlag.SEARCHED else 0
            chain += [*[ChainMarker.USER] * markers, address]
        stop = found.stack.stop << unwound_chains.STOP_SHIFT
        return sample._replace(chain=chain, misc=sample.misc | stop)


def _rests_on_search(stack: Stack) -> bool:
    """Only a chain can say so. A reader of the copy would take any frame pointer for true."""
    is_cut = stack.stop in (StopReason.SEVERAL_CALLERS, StopReason.ASLEEP)
    return is_cut or any(flags & FrameFlag.SEARCHED for _, flags in stack.frames)
