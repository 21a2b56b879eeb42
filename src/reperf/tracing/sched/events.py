"""Reads the scheduler's tracepoints, for the sinks of `sched`."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import TYPE_CHECKING

import cython

from reperf.errors import ReperfError
from reperf.perfdata.constants import Misc, RecordType, SampleType
from reperf.perfdata.records import Comm, Record
from reperf.profile.sinks.field_columns import field_column
from reperf.profile.sinks.needs import Needs
from reperf.session.tracepoints import tracepoint_events
from reperf.tracing.sink import required_events

if TYPE_CHECKING:
    from reperf.session.session import Session

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, I64, U64
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.sinks.field_columns import FieldColumn
    from reperf.tracing.sink import MAX_CPUS, TraceSink

SWITCH, WAKEUP, RUNTIME, MIGRATION = 1, 2, 3, 4
RUNNABLE = ord("R")

_SWITCH_RECORDS = Needs(side_records=frozenset({RecordType.SWITCH}))
_STATE = re.compile(r'\{ *(0x[0-9a-f]{1,16}|[1-9]\d{0,18}) *, *"([A-Za-z])" *\}')
_USUAL_STATES = {1 << bit: letter for bit, letter in enumerate("SDTtXZPI")}


class SchedSink(TraceSink):
    """A switch is traced in the thread that leaves. So a recording of only some threads lacks the
    switch to one of them, and only a SWITCH record tells when it arrived on its CPU.
    """

    def __init__(self, session: Session, wanted: Collection[int], needs: Needs) -> None:
        """`wanted` are the kinds of event that `add_event` takes."""
        switches = required_events(session, "sched:sched_switch", "sched")
        if SampleType.CPU not in session.events[min(switches)].attr.sample_type:
            raise ReperfError(f"{session.recording.name}: its sched:sched_switch events lack CPU")
        # Each wake-up is traced twice, and the first comes before any wait for another CPU.
        wakeups = tracepoint_events(session, "sched:sched_waking") or tracepoint_events(
            session, "sched:sched_wakeup"
        )
        others = {
            WAKEUP: wakeups | tracepoint_events(session, "sched:sched_wakeup_new"),
            RUNTIME: tracepoint_events(session, "sched:sched_stat_runtime"),
            MIGRATION: tracepoint_events(session, "sched:sched_migrate_task"),
        }
        kinds = {SWITCH: switches} | {kind: others[kind] for kind in wanted}
        TraceSink.__init__(self, session, kinds, needs | _SWITCH_RECORDS)
        self.formats = {event: each[event] for each in kinds.values() for event in each}
        self.prev_pid, self.prev_comm = self.column("prev_pid"), self.column("prev_comm")
        self.next_pid, self.next_comm = self.column("next_pid"), self.column("next_comm")
        self.pid, self.comm = self.column("pid"), self.column("comm")
        self.prev_state = self.column("prev_state")
        # The bits of a state have changed from kernel to kernel, and the format tells them.
        listed = _STATE.findall(switches[min(switches)].print_format)
        states = {int(value, 0): letter for value, letter in listed} or _USUAL_STATES
        self.state_letters = IntList([ord(states.get(1 << bit, "R")) for bit in range(64)])
        self.running = IntList()  # the thread on each CPU; -1 before its first switch
        self.run_columns: list[WordList] = []
        self.breaks = 0  # switches from another thread than the last one had switched to
        self.untimed = 0  # those of them that no SWITCH record makes up for
        self.arrival_times, self.arrival_tids = WordList(), IntList()  # by CPU
        self.has_arrivals = self.has_idled = False
        # Of the switch in hand: whether it is a break, and when its thread arrived if only a
        # SWITCH record tells.
        self.is_break, self.arrival = False, 0

    @property
    def is_partial(self) -> bool:
        """Whether only some threads were recorded."""
        return self.has_arrivals or (self.breaks > 0 and not (self.has_idled or self.lost_until))

    def column(self, name: str) -> FieldColumn:
        return field_column(self.formats, name)

    def add_record(self, record: Record) -> None:
        if record.type != RecordType.SWITCH:
            TraceSink.add_record(self, record)
            if isinstance(record.body, Comm) and record.misc & Misc.COMM_EXEC:
                self._follow_exec(record.body.pid, record.sample_id.cpu)
            return
        where = record.sample_id
        if 0 <= where.cpu < MAX_CPUS and not record.misc & Misc.SWITCH_OUT:
            self.add_arrival(where.cpu, where.tid, where.time)

    def _follow_exec(self, pid: int, cpu: int) -> None:
        """Any thread that calls exec takes the id of its process, in the middle of its run."""
        if not (0 <= cpu < len(self.running) and self.threads.trusts_records):
            return
        has_arrival = cpu < len(self.arrival_times) and self.arrival_times[cpu]
        caller = self.threads.find(self.arrival_tids[cpu]) if has_arrival else self.running[cpu]
        if caller < 0 or self.threads.pids[caller] != pid or self.threads.tids[caller] == pid:
            return
        leader = self.threads.find(pid)
        for column in self.run_columns:
            column[leader] = column[caller]
        if has_arrival:
            self.arrival_tids[cpu] = pid
        self.running[cpu] = leader if self.running[cpu] == caller else caller

    def run_column(self) -> WordList:
        """A column about the run in hand and the wait before it, which follows an exec."""
        self.run_columns.append(self.threads.column())
        return self.run_columns[len(self.run_columns) - 1]

    def add_arrival(self, cpu: I32, tid: I32, time: U64) -> I32:
        self.has_arrivals = True
        if cpu >= self.arrival_times.count:
            self.arrival_times.resize(cpu + 1, 0)
            self.arrival_tids.resize(cpu + 1, 0)
        self.arrival_times.items[cpu] = time
        self.arrival_tids.items[cpu] = tid
        return 0

    def add_sample(self, batch: SampleBatch, sample: I64, kind: I32) -> I32:
        cpu: I32 = batch.cpus.items[sample]
        if cpu < 0:
            return 0
        sampled: I32 = self.threads.sample_tids.items[batch.threads.items[sample]]
        if kind < 0:
            return self.add_arrival(cpu, sampled, batch.times.items[sample])
        if kind != SWITCH:
            thread: I32 = self.threads.find(self.pid.int32(batch, sample))
            if not self.threads.named.items[thread]:
                self.name(thread, self.comm, batch, sample)
            return self.add_event(batch, sample, kind, thread)
        prev_id: I32 = self.prev_pid.int32(batch, sample)
        prev: I32 = self.threads.of_traced_id(batch, sample, prev_id)
        following: I32 = self.threads.find(self.next_pid.int32(batch, sample))
        if not self.threads.named.items[prev]:
            self.name(prev, self.prev_comm, batch, sample)
        if not self.threads.named.items[following]:
            self.name(following, self.next_comm, batch, sample)
        if cpu >= self.running.count:
            self.running.resize(cpu + 1, -1)
        expected: I32 = self.running.items[cpu]
        self.is_break = expected >= 0 and self.threads.tids.items[expected] != prev_id
        self.arrival = 0
        if cpu < self.arrival_times.count:
            if (self.is_break or expected < 0) and self.arrival_tids.items[cpu] == sampled:
                arrival: U64 = self.arrival_times.items[cpu]
                self.arrival = 0 if self.has_lost_since(cpu, arrival) else arrival
            self.arrival_times.items[cpu] = 0
        if self.is_break:
            self.breaks += 1
            self.untimed += not self.arrival
        if not prev_id:
            self.has_idled = True
        self.running.items[cpu] = following
        return self.add_switch(batch, sample, prev, following)

    def add_switch(self, batch: SampleBatch, sample: I64, prev: I32, following: I32) -> I32:
        return 0

    def add_event(self, batch: SampleBatch, sample: I64, kind: I32, thread: I32) -> I32:
        """`thread` is the one that was woken, has run, or was moved."""
        return 0

    def state_of(self, batch: SampleBatch, sample: I64) -> I32:
        """The letter for the state in which a switch left its thread. One preempted is runnable."""
        state: U64 = self.prev_state.word(batch, sample)
        bit: I32 = 0
        if not state:
            return RUNNABLE
        while not state >> bit & 1:
            bit += 1
        return self.state_letters.items[bit]

    def name(self, thread: I32, comm: FieldColumn, batch: SampleBatch, sample: I64) -> I32:
        """For a thread that no record has named."""
        text: U64 = comm.word(batch, sample)
        if text:
            with cython.gil:
                self.threads.rename(thread, comm.text(text))
        return 0
