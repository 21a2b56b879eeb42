"""`sched timehist`: each run of a thread on a CPU, and the wait before it.

left the CPU        woken      moved       began          switched out
     |----------------- wait ----------------|----- run -----|
                      |-------- delay -------|
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython

from reperf.profile.sinks.needs import Needs
from reperf.tuples import NamedTuple

if TYPE_CHECKING:
    from reperf.session.session import Session

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.tracing.durations import Durations
    from reperf.tracing.sched.events import MIGRATION, RUNNABLE, WAKEUP, SchedSink

DISK_WAIT = ord("D")
PID, TID, CPU, PRIORITY = 1, 2, 4, 8


class RunChoice(NamedTuple):
    """An empty field keeps everything. A run is cut to the part of it that is within `times`."""

    pids: frozenset[int] = frozenset()
    tids: frozenset[int] = frozenset()
    cpus: frozenset[int] = frozenset()
    priorities: frozenset[int] = frozenset()
    times: tuple[int, int] = (0, ALL_BITS)
    idle_only: bool = False  # idle time then also counts for the thread that ran before it


class RunTimes(SchedSink):
    """A subclass shows each run and event. `wait`, `delay` and `run` are those of the last run."""

    def __init__(self, session: Session, choice: RunChoice, needs: Needs) -> None:
        SchedSink.__init__(self, session, [WAKEUP, MIGRATION], needs)
        self.choice = choice
        self.start, self.end = choice.times
        self.idle_only = choice.idle_only
        self.chosen = Interner()
        self.filters = 0
        lists = {PID: choice.pids, TID: choice.tids, CPU: choice.cpus, PRIORITY: choice.priorities}
        for kind, values in lists.items():
            for value in values:
                self.filters |= kind
                self.chosen.intern(kind, value)
        self.has_skipped = False
        self.first_time = self.last_time = 0
        self.wait = self.delay = self.run = self.before_migration = 0
        self.prev_prio, self.next_prio = self.column("prev_prio"), self.column("next_prio")
        self.switch_times = WordList()  # by CPU
        self.sleepers = IntList()  # by CPU: the last thread there that was not the idle task

        column = self.run_column
        self.ready_times, self.migration_times = column(), column()
        self.left_times, self.left_states = column(), column()
        self.priorities = column()  # one more than it had when it began; 0 if that is not known
        column = self.threads.column
        self.runs = Durations()
        self.untimed_runs = column()
        self.sleeps, self.disk_waits, self.preemptions = column(), column(), column()
        self.delays, self.migrations = column(), column()

    def idle_thread(self, cpu: I32) -> int:
        return self.threads.idle(cpu)

    def add_switch(self, batch: SampleBatch, sample: I64, prev: I32, following: I32) -> I32:
        cpu: I32 = batch.cpus.items[sample]
        if cpu >= self.switch_times.count:
            self.switch_times.resize(cpu + 1, 0)
            self.sleepers.resize(cpu + 1, 0)
        now: U64 = batch.times.items[sample]
        if self.switch_times.items[cpu] and self.has_lost_since(cpu, self.switch_times.items[cpu]):
            self.untimed += not (self.is_break or self.arrival)
            self.is_break = True  # though by chance the same thread runs as before the loss
        began: U64 = self.arrival or (0 if self.is_break else self.switch_times.items[cpu])
        self.switch_times.items[cpu] = now
        thread: I32 = prev or self.threads.idle(cpu)
        starter: I32 = following or self.threads.idle(cpu)
        priority: I64 = self.next_prio.int32(batch, sample)
        self.priorities.items[starter] = max(priority + 1, 0)
        if prev:
            self.sleepers.items[cpu] = prev

        is_kept: cython.bint = not (self.idle_only and prev and following)
        if self.filters and not self.keeps(thread, self.prev_prio.number(batch, sample)):
            is_kept = False
        time: U64 = now
        # A run whose start is unknown may have begun after the end of the chosen times.
        if is_kept and now >= self.start and (0 < began <= self.end or self.end == ALL_BITS):
            time = min(now, self.end)
            self.add_run(batch, sample, thread, max(began, self.start) if began else 0, time)
        if time >= self.start and not self.first_time:
            self.first_time = time
        if time <= self.end:
            self.last_time = time
        if is_kept:
            state: I32 = self.state_of(batch, sample)
            self.left_times.items[thread] = now
            self.left_states.items[thread] = state
            self.ready_times.items[thread] = time if state == RUNNABLE else 0
            self.migration_times.items[thread] = 0
        return 0

    def add_run(self, batch: SampleBatch, sample: I64, thread: I32, began: U64, time: U64) -> I32:
        cpu: I32 = batch.cpus.items[sample]
        if not self.passes(CPU, cpu) or (self.idle_only and self.threads.tids.items[thread]):
            return 0
        if self.idle_only and self.sleepers.items[cpu]:
            self.measure(self.sleepers.items[cpu], began, time)
        self.measure(thread, began, time)
        if self.sleepers.items[cpu] or not self.idle_only:
            self.show_run(batch, sample, thread, time)
        if self.idle_only:
            self.sleepers.items[cpu] = 0
        return 0

    def measure(self, thread: I32, began: U64, time: U64) -> I32:
        """`began` is 0 if it is not known. As in perf, a CPU's first run then lasts no time."""
        if self.is_break and not began:
            self.untimed_runs.items[thread] += 1
            self.wait = self.delay = self.run = self.before_migration = 0
            return 0
        ready: U64 = self.ready_times.items[thread]
        moved: U64 = self.migration_times.items[thread]
        left: U64 = self.left_times.items[thread]
        ready = 0 if self.may_span_loss(ready, began) else ready
        left = 0 if self.may_span_loss(left, began) else left
        self.run = time - began if 0 < began <= time else 0
        self.delay = began - ready if 0 < ready <= began else 0
        self.before_migration = moved - ready if 0 < ready < moved < began else 0
        self.wait = began - left if 0 < left <= began else 0
        self.runs.add(thread, self.run)
        self.delays.items[thread] = (self.delays.items[thread] + self.delay) & ALL_BITS
        state: I32 = self.left_states.items[thread]
        if state == RUNNABLE:
            self.preemptions.items[thread] = (self.preemptions.items[thread] + self.wait) & ALL_BITS
        elif state == DISK_WAIT:
            self.disk_waits.items[thread] = (self.disk_waits.items[thread] + self.wait) & ALL_BITS
        else:
            self.sleeps.items[thread] = (self.sleeps.items[thread] + self.wait) & ALL_BITS
        return 0

    def add_event(self, batch: SampleBatch, sample: I64, kind: I32, thread: I32) -> I32:
        time: U64 = batch.times.items[sample]
        is_shown: cython.bint = self.start <= time <= self.end
        if kind == MIGRATION:
            self.migrations.items[thread] += is_shown
            self.migration_times.items[thread] = time
        elif not self.ready_times.items[thread]:
            self.ready_times.items[thread] = time
        return self.show_event(batch, sample, kind, thread) if is_shown else 0

    def passes(self, kind: I32, value: I64) -> I32:
        return not self.filters & kind or (value >= 0 and self.chosen.find(kind, value) >= 0)

    def keeps(self, thread: I32, priority: I64) -> I32:
        """`priority` stands in if the thread's is not known. One below 0 passes."""
        if self.priorities.items[thread]:
            priority = self.priorities.items[thread] - 1
        if (
            self.passes(PID, self.threads.pids.items[thread])
            and self.passes(TID, self.threads.tids.items[thread])
            and (priority < 0 or self.passes(PRIORITY, priority))
        ):
            return True
        self.has_skipped = True
        return False

    def show_run(self, batch: SampleBatch, sample: I64, thread: I32, time: U64) -> I32:
        return 0

    def show_event(self, batch: SampleBatch, sample: I64, kind: I32, thread: I32) -> I32:
        return 0
