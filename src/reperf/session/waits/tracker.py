"""Follows each thread off its CPU and back, and lines up a sample for each wait that has ended.

The sample is the one that was taken as the thread left. A wait whose start was not seen has a
blank one: its time is known, and its stack is not.
"""

from __future__ import annotations

from collections import deque
from heapq import heappop

import cython

from reperf.errors import UsageError
from reperf.machine.machine import Machine
from reperf.perfdata.constants import AttrFlag, Misc, RecordType
from reperf.perfdata.encoding import Encoder
from reperf.perfdata.fields import waits
from reperf.perfdata.fields.waits import MadeSample, WaitKind
from reperf.perfdata.reader import Recording
from reperf.perfdata.records import Record, Task
from reperf.session.gaps_ahead import follow_gaps
from reperf.session.waits.events import WaitEvents

if not cython.compiled:
    from reperf.base.cursor import Cursor
    from reperf.base.types import I32, I64, U32, U64
    from reperf.machine.tasks import TaskTable
    from reperf.perfdata.samples import SampleDecoder
    from reperf.session.held import HeldSample
    from reperf.session.selector import Selector

SLEEP, DISK, CPU = int(WaitKind.SLEEP), int(WaitKind.DISK), int(WaitKind.CPU)
KIND_SHIFT, KIND_MASK = waits.KIND_SHIFT, waits.KIND_MASK
AT_END, BEGAN_UNSEEN, UNDISTURBED = waits.AT_END, waits.BEGAN_UNSEEN, waits.UNDISTURBED
SWITCH_OUT, PREEMPTED = int(Misc.SWITCH_OUT), int(Misc.SWITCH_OUT_PREEMPT)
# Bits of a task's state. Before Linux 4.14 an idle kernel thread shows both.
UNINTERRUPTIBLE, NO_LOAD = 0x2, 0x400
COMMON_PID_AT = 4  # in any tracepoint's record
MOST_PARTS = 1_000_000  # of one wait, each of which is a row


class OpenWait:
    def __init__(self, sample: SampleDecoder, start: U64, kind: I32, record: bytes) -> None:
        self.pid = sample.pid
        self.tid = sample.tid
        self.cpu = sample.cpu
        self.start = start
        self.kind = kind
        self.record = record  # empty while the stack is not known
        self.woken = 0
        self.marks = 0  # BEGAN_UNSEEN and AT_END
        self.expects_switch = bool(record)  # the kernel's record of it follows the sample


class WaitTracker:
    def __init__(
        self, recording: Recording, machine: Machine, selector: Selector, events: WaitEvents
    ) -> None:
        self.recording = recording
        self.data: Cursor = recording.arena.data
        self.tasks: TaskTable = machine.tasks
        self.selector = selector
        self.due: deque[HeldSample] = deque()
        self.switch_event, self.waiting_event = events.switch, events.waiting
        self.wake_up_event = events.wake_up if events.woken else -1
        self.woken_offset = events.woken.offset if events.woken else 0
        self.state_offset = events.state.offset if events.state else 0
        self.state_size = events.state.size if events.state else 0
        self.keeps_all_wake_ups = events.keeps_all_wake_ups
        self.keeps_wakers = events.keeps_wakers
        self.splits, self.quantum = events.splits, events.quantum
        # The kernel takes no sample of a switch for a user who may not see the kernel.
        flags = recording.events[events.switch].attr.flags
        self.has_only_switches = AttrFlag.EXCLUDE_KERNEL in flags
        self.open_waits: dict[int, OpenWait] = {}  # by thread id
        self.doubted: dict[int, OpenWait] = {}  # those that were open when records were lost
        self.gaps = follow_gaps(recording)
        self.watched_since = 0  # no record has been missed from then on
        self.seen: set[int] = set()  # the threads that have had one in that time
        self.stopped_at = 0
        self.in_pid_namespace = False  # samples have its ids, but tracepoints the kernel's own

    def take_sample(self, sample: SampleDecoder) -> cython.bint:
        """Notes a sample whose head has been read. Returns whether it still counts as a sample."""
        if sample.event == self.switch_event:
            misc: U32 = self.data.u16_at(sample.start + 4)
            if (misc >> KIND_SHIFT) & KIND_MASK:
                self.take_snapshot(sample, misc)
            else:
                self.watch(sample.time)
                self.begin(sample, sample.time, self.kind_by_state(sample), self.copy(sample))
            return self.switch_event != self.waiting_event
        if not self.stopped_at:  # the other events may go on alone
            self.watch(sample.time)
        if sample.event != self.wake_up_event:
            return True
        return (self.take_wake_up(sample) and self.keeps_wakers) or self.keeps_all_wake_ups

    def take_switch(self, record: SampleDecoder) -> I32:
        """`record` has read the sample id of a SWITCH record."""
        self.watch(record.time)
        misc: U32 = self.data.u16_at(record.start + 4)
        wait: OpenWait | None
        if misc & SWITCH_OUT:
            wait = self.open_waits.get(record.tid)
            if wait is None or not wait.expects_switch:
                self.open_waits.pop(record.tid, None)
                self.seen.add(record.tid)
                wait = (
                    self.begin(record, record.time, SLEEP, b"") if self.has_only_switches else None
                )
            if wait is not None:
                wait.expects_switch = False
                wait.kind = CPU if misc & PREEMPTED else wait.kind
            return 0
        if record.tid not in self.open_waits and record.tid not in self.seen:
            self.begin_unseen(record, self.watched_since, SLEEP, b"")
        return self.end(record.tid, record.time)

    def take_record(self, record: Record) -> None:
        body, time = record.body, record.sample_id.time
        self.pass_gaps(time)
        if record.type == RecordType.EXIT and isinstance(body, Task) and self.stopped_at:
            self.end(body.tid, self.stopped_at)
        elif isinstance(body, Task) and time:
            # A new thread was not asleep before, and one that exits came back at an unknown time.
            self.open_waits.pop(body.tid, None)
            self.seen.add(body.tid)

    def pass_gaps(self, time: U64) -> I32:
        """While one ring loses records, a thread may come and go there between those of others."""
        while self.gaps and self.gaps[0][0] < time:
            end: U64 = self.gaps[0][1]
            self.doubt_all(min(end, time))
            if time <= end:
                break
            heappop(self.gaps)
        return 0

    def doubt_all(self, time: U64) -> None:
        """A thread's return may have been missed, and the next would overstate its wait."""
        self.doubted.update(self.open_waits)
        self.open_waits.clear()
        self.seen.clear()
        self.watched_since = max(self.watched_since, time)

    def end_all(self, time: U64) -> None:
        wait: OpenWait
        for wait in list(self.open_waits.values()):
            wait.marks |= AT_END
            self.end(wait.tid, self.stopped_at or time)

    def watch(self, time: U64) -> I32:
        """Notes that the events run. They may have been stopped for a while."""
        if self.stopped_at:
            self.end_all(time)
            self.doubt_all(time)
            self.doubted.clear()
            self.stopped_at = 0
        self.watched_since = self.watched_since or time
        return self.pass_gaps(time)

    def take_snapshot(self, sample: SampleDecoder, misc: U32) -> I32:
        if not (misc & AT_END and sample.time == self.stopped_at):
            self.watch(sample.time)
        if misc & AT_END:
            self.stopped_at = sample.time
        wait: OpenWait | None = self.open_waits.get(sample.tid)
        kind: I32 = (misc >> KIND_SHIFT) & KIND_MASK
        if wait is not None:
            if not wait.record:
                wait.record, wait.kind = self.copy(sample), kind
            return 0
        start: U64 = sample.time
        if misc & AT_END and sample.tid not in self.seen:
            start = self.watched_since
            wait = self.doubted.get(sample.tid)
            if wait is not None and misc & UNDISTURBED:
                start = wait.start
        return self.begin_unseen(sample, start, kind, self.copy(sample))

    def take_wake_up(self, sample: SampleDecoder) -> cython.bint:
        """Whether it ends a sleep. An older kernel gives it twice, if it watches both threads."""
        sample.read_rest()
        if max(self.woken_offset, COMMON_PID_AT) + 4 > sample.raw_size:
            return False
        if sample.tid >= 0 and self.data.u32_at(sample.raw_at + COMMON_PID_AT) != sample.tid:
            self.in_pid_namespace = True
        if self.in_pid_namespace:  # a match would be mere chance
            return False
        wait: OpenWait | None = self.open_waits.get(
            self.data.u32_at(sample.raw_at + self.woken_offset)
        )
        if wait is None or wait.woken or wait.kind == CPU or self.stopped_at:
            return False
        wait.woken = sample.time
        return True

    def kind_by_state(self, sample: SampleDecoder) -> I32:
        if not self.state_size:
            return SLEEP
        sample.read_rest()
        if self.state_offset + self.state_size > sample.raw_size:
            return SLEEP
        state: U64 = self.data.unsigned_at(sample.raw_at + self.state_offset, self.state_size)
        return DISK if state & (UNINTERRUPTIBLE | NO_LOAD) == UNINTERRUPTIBLE else SLEEP

    def begin(self, sample: SampleDecoder, start: U64, kind: I32, record: bytes) -> OpenWait | None:
        """An idle CPU waits for nothing, and a thread that has exited never comes back."""
        self.seen.add(sample.tid)
        self.doubted.pop(sample.tid, None)
        if sample.tid <= 0 or self.tasks.find(sample.pid, sample.tid) in self.tasks.exited:
            return None
        wait: OpenWait = OpenWait(sample, start, kind, record)
        self.open_waits[sample.tid] = wait
        return wait

    def begin_unseen(self, sample: SampleDecoder, start: U64, kind: I32, record: bytes) -> I32:
        wait: OpenWait | None = self.begin(sample, start, kind, record)
        if wait is not None:
            wait.expects_switch, wait.marks = False, BEGAN_UNSEEN
        return 0

    def end(self, tid: I32, time: U64) -> I32:
        wait: OpenWait | None = self.open_waits.pop(tid, None)
        if wait is None:
            return 0
        if not wait.record:
            wait.record = self.blank_sample(wait)
        if self.splits and wait.woken:
            self.line_up(wait, wait.start, wait.woken)
            return self.line_up(wait, wait.woken, time)
        return self.line_up(wait, wait.start, time)

    def line_up(self, wait: OpenWait, start: U64, end: U64) -> I32:
        """Once for each of the chosen ranges of time that holds some of this part of the wait."""
        index: I64
        for index in range(self.selector.range_starts.count):
            first: U64 = max(start, self.selector.range_starts.items[index])
            last: U64 = min(end, self.selector.range_ends.items[index])
            if first < last:
                kind: I32 = CPU if 0 < wait.woken <= first else wait.kind
                if self.keeps_wakers:  # in a report, the marks would part rows
                    kind |= wait.marks >> KIND_SHIFT
                self.due.append(HeldSample(wait.record, kind, first, last))
        return 0

    def cut(self, held: HeldSample) -> I32:
        """Leaves `held` its first stretch of time, and makes the rest the next sample."""
        if (held.end - held.start) // self.quantum > MOST_PARTS:
            raise UsageError(f"a wait fills over {MOST_PARTS:,} rows; give a longer --time-quantum")
        room: U64 = self.quantum - held.start % self.quantum
        if room < held.end - held.start:
            rest: HeldSample = HeldSample(held.record, held.kind, held.start + room, held.end)
            rest.deferred, rest.is_complete = held.deferred, True
            self.due.appendleft(rest)
            held.end = rest.start
        return 0

    def copy(self, sample: SampleDecoder) -> bytes:
        return bytes(self.data.source[sample.start : sample.end])

    def blank_sample(self, wait: OpenWait) -> bytes:
        event = self.recording.events[self.switch_event]
        sample = MadeSample(wait.pid, wait.tid, wait.start, cpu=wait.cpu)
        return sample.pack(Encoder(self.data.big_endian), event.attr, min(event.ids, default=0))
