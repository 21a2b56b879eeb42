"""The lines of `sched timehist`: one for each run, and for each wake-up or migration."""

from __future__ import annotations

from typing import TYPE_CHECKING, BinaryIO

import cython

from reperf.perfdata.machine_features import cpu_counts
from reperf.perfdata.records import Lost, Record
from reperf.profile.sinks.needs import Needs
from reperf.session.tracepoints import tracepoint_events
from reperf.text import printable
from reperf.tracing.sched.run_times import RunChoice
from reperf.tracing.stack_numbers import NAMED_AS_READ
from reperf.tuples import NamedTuple
from reperf.views.tracing.line_writer import seconds

if TYPE_CHECKING:
    from reperf.session.session import Session

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList
    from reperf.base.text_buffer import SPACE, ZERO
    from reperf.base.types import I32, I64, U64
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.tracing.durations import Durations
    from reperf.tracing.sched.events import MIGRATION
    from reperf.tracing.sched.run_times import RunTimes
    from reperf.tracing.stack_numbers import StackNumbers
    from reperf.views.tracing.line_writer import LineWriter

IDLE_STATE, IDLE_MARK, SWITCH_MARK, MIGRATION_MARK = b"Iism"
_SCHEDULERS = ("schedule", "__schedule", "preempt_schedule")  # nearly every stack has two of them
_MOST_CPUS_SHOWN = 4096


class TimehistStyle(NamedTuple):
    lines: bool = True
    wakeups: bool = False
    migrations: bool = False
    next_thread: bool = False
    state: bool = False
    cpus: bool = False
    priority: bool = False
    pre_migration: bool = False
    stack_depth: int = 5  # 0 for no stacks


class Timehist(RunTimes):
    def __init__(
        self, session: Session, choice: RunChoice, style: TimehistStyle, output: BinaryIO
    ) -> None:
        switches = tracepoint_events(session, "sched:sched_switch")
        has_stacks = any(session.events[event].has_callchains for event in switches)
        shown = style.stack_depth > 0 and has_stacks and (style.lines or choice.idle_only)
        RunTimes.__init__(self, session, choice, NAMED_AS_READ if shown else Needs())
        self.style = style
        self.shows_stacks = shown
        self.shows_lines, self.shows_wakeups = style.lines, style.wakeups
        self.shows_migrations, self.shows_next = style.migrations, style.next_thread
        self.shows_state, self.shows_cpus = style.state, style.cpus
        self.shows_priority, self.shows_pre_migration = style.priority, style.pre_migration
        self.name_width = 30
        self.cpu_count = min(cpu_counts(session.recording)[1], _MOST_CPUS_SHOWN) or 4
        self.common_pid = self.column("common_pid")
        self.orig_cpu, self.dest_cpu = self.column("orig_cpu"), self.column("dest_cpu")

        self.lines = LineWriter(output)
        text = self.lines.text
        self.open_cpu, self.close_cpu, self.from_cpu = text(" ["), text("] "), text(" cpu ")
        self.awakened, self.migrated = text(f"{'':34}awakened: "), text(f"{'':34}migrated: ")
        self.arrow, self.short_arrow = text(" => "), text("->")
        self.next_text, self.open_id, self.close_id = text(" next: "), text("["), text("]")
        self.no_time = text(f"{'?':>10} ")
        self.comm_texts = IntList()

        self.stacks = StackNumbers(self._chain, style.stack_depth + 2)
        self.chains: list[str] = []
        self.chain_texts = IntList()
        self.idle_chains = IntList()  # by CPU: that of the thread which last left it idle
        self.idle_rows = Interner()  # each is a CPU and a chain
        self.idle_times = Durations()

    def add(self, batch: SampleBatch) -> None:
        RunTimes.add(self, batch)
        self.lines.flush()

    def add_record(self, record: Record) -> None:
        RunTimes.add_record(self, record)
        if isinstance(record.body, Lost) and record.body.samples:
            loss = f"lost {record.body.samples} events on cpu {record.sample_id.cpu}"
            self.lines.write(f"{seconds(record.sample_id.time):>15} {loss}\n")

    def add_switch(self, batch: SampleBatch, sample: I64, prev: I32, following: I32) -> I32:
        cpu: I32 = batch.cpus.items[sample]
        self.cpu_count = max(self.cpu_count, cpu)
        if self.idle_only and self.shows_stacks:
            self.idle_chains.resize(self.running.count, -1)
            if prev and not following:
                chain: I32 = self.stacks.of(batch, sample)
                self.idle_chains.items[cpu] = chain
        return RunTimes.add_switch(self, batch, sample, prev, following)

    def show_run(self, batch: SampleBatch, sample: I64, thread: I32, time: U64) -> I32:
        cpu: I32 = batch.cpus.items[sample]
        if cpu < self.idle_chains.count and self.idle_chains.items[cpu] >= 0:
            self.idle_times.add(self.idle_rows.intern(cpu, self.idle_chains.items[cpu]), self.run)
        if not self.shows_lines:
            return 0
        is_idle: cython.bint = not self.threads.tids.items[thread]
        self.add_moment(time, cpu, IDLE_MARK if is_idle else SWITCH_MARK, 1)
        self.add_thread(thread)
        if self.shows_priority:
            self.add_priority(thread, self.prev_prio.number(batch, sample))
        is_timed: cython.bint = self.arrival != 0 or not self.is_break
        # A wake-up is traced in the waker, which a recording of some threads may lack.
        has_delay: cython.bint = is_timed and (self.delay != 0 or not self.arrival)
        self.add_time(self.wait, is_timed)
        self.add_time(self.delay, has_delay)
        self.add_time(self.run, is_timed)
        if self.shows_pre_migration:
            self.add_time(self.before_migration, has_delay)
        if self.shows_state:
            self.lines.add_spaces(5)
            self.lines.out.add_byte(IDLE_STATE if is_idle else self.state_of(batch, sample))
            self.lines.add_spaces(1)
        if self.shows_next:
            self.add_next(batch, sample)
        elif self.shows_wakeups:
            self.lines.add_spaces(2 + self.name_width)
        if self.shows_stacks and not is_idle:
            chain: I32 = self.stacks.of(batch, sample)
            self.lines.add(self.chain_texts.items[chain])
        return self.lines.end_line()

    def show_event(self, batch: SampleBatch, sample: I64, kind: I32, thread: I32) -> I32:
        is_move: cython.bint = kind == MIGRATION
        is_asked_for: cython.bint = self.shows_migrations if is_move else self.shows_wakeups
        if not (is_asked_for and self.shows_lines) or self.idle_only:
            return 0
        actor_id: I32 = self.common_pid.int32(batch, sample)
        actor: I32 = self.threads.of_traced_id(batch, sample, actor_id)
        if not (self.keeps(actor, -1) or self.keeps(thread, -1)):
            return 0
        time: U64 = batch.times.items[sample]
        mark: I32 = MIGRATION_MARK if is_move else SPACE
        self.add_moment(time, batch.cpus.items[sample], mark, 2 if is_move else 1)
        self.add_thread(actor)
        self.lines.add(self.migrated if is_move else self.awakened)
        self.lines.add(self.label_of(thread))
        if is_move:
            self.lines.add(self.from_cpu)
            self.lines.add_signed(self.orig_cpu.number(batch, sample))
            self.lines.add(self.arrow)
            self.lines.add_signed(self.dest_cpu.number(batch, sample))
        return self.lines.end_line()

    def add_moment(self, time: U64, cpu: I32, mark: I32, margin: I32) -> I32:
        self.lines.add_seconds(time, 15)
        self.lines.add(self.open_cpu)
        self.lines.out.add_decimal(cpu, 4, ZERO)
        self.lines.add(self.close_cpu)
        if self.shows_cpus:
            self.lines.add_spaces(margin + cpu)
            self.lines.out.add_byte(mark)
            self.lines.add_spaces(self.cpu_count - cpu + margin)
        return 0

    def add_thread(self, thread: I32) -> I32:
        label: I32 = self.label_of(thread)
        self.lines.out.add_byte(SPACE)
        return self.lines.add_padded(label, self.name_width + 1)

    def add_time(self, nanoseconds: U64, is_known: cython.bint) -> I32:
        if not is_known:
            return self.lines.add(self.no_time)
        self.lines.add_milliseconds(nanoseconds, 10)
        return self.lines.out.add_byte(SPACE)

    def add_priority(self, thread: I32, priority: I64) -> I32:
        start: I64 = self.lines.out.size
        before: I64 = cython.cast(I64, self.priorities.items[thread]) - 1
        self.lines.add_spaces(1)
        if before >= 0 and before != priority:
            self.lines.add_signed(before)
            self.lines.add(self.short_arrow)
        self.lines.add_signed(priority)
        return self.lines.add_spaces(max(start + 10 - self.lines.out.size, 1))

    def add_next(self, batch: SampleBatch, sample: I64) -> I32:
        start: I64 = self.lines.out.size
        comm: I64 = self.next_comm.number(batch, sample)
        if comm >= self.comm_texts.count:
            self.make_comm_texts()
        self.lines.add(self.next_text)
        self.lines.add(self.comm_texts.items[comm if 0 <= comm < self.comm_texts.count else 0])
        self.lines.add(self.open_id)
        self.lines.add_signed(self.next_pid.number(batch, sample))
        self.lines.add(self.close_id)
        return self.lines.add_spaces(start + 1 + self.name_width - self.lines.out.size)

    def label_of(self, thread: I32) -> I32:
        if self.threads.labels.items[thread] < 0:
            self.make_label(thread)
        return self.threads.labels.items[thread]

    def make_label(self, thread: I32) -> I32:
        with cython.gil:
            self.threads.labels[thread] = self.lines.text(self.label(thread))
        size: I64 = self.lines.texts.size_of(self.threads.labels.items[thread])
        self.name_width = max(self.name_width, size)
        return 0

    def make_comm_texts(self) -> I32:
        with cython.gil:
            while self.comm_texts.count < len(self.next_comm.strings.items):
                self.comm_texts.append(
                    self.lines.text(printable(self.next_comm.text(self.comm_texts.count)))
                )
        return 0

    def label(self, thread: int) -> str:
        name = self.threads.names[thread]
        tid, pid = self.threads.tids[thread], self.threads.pids[thread]
        if not tid:
            return name
        return f"{name}[{tid}]" if pid in (tid, 0, -1) else f"{name}[{tid}/{pid}]"

    def _chain(self, frames: list[int], addresses: list[int]) -> int:
        calls = [level.function for frame in frames for level in self.session.names.levels(frame)]
        names = [
            f"{printable(call.name) or '[unknown]'}{' (inlined)' if call.inlined else ''}"
            for call in calls
            if call.name not in _SCHEDULERS
        ]
        self.chains.append(" <- ".join(names))
        return self.chain_texts.append(self.lines.text(f"   {' <- '.join(names)}"))
