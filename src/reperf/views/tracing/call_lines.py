"""The lines of `trace`: one for each system call, or two if another came in between."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, BinaryIO

import cython

from reperf.machine.naming import shown_path
from reperf.perfdata.constants import Misc
from reperf.perfdata.records import Comm, Lost, Record, Task
from reperf.profile.model import Profile
from reperf.profile.sinks.needs import Needs
from reperf.session.tracepoints import tracepoint_events
from reperf.text import printable
from reperf.tracing.stack_numbers import NAMED_AS_READ
from reperf.tracing.syscalls.choice import CallChoice
from reperf.tuples import NamedTuple
from reperf.views.tracing.call_arguments import copied_strings

if TYPE_CHECKING:
    from reperf.session.session import Session

if not cython.compiled:
    from reperf.base.lists import IntList
    from reperf.base.text_buffer import ZERO
    from reperf.base.types import I32, I64, U64
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.tracing.stack_numbers import StackNumbers
    from reperf.tracing.syscalls.calls import MAX_ERRNO, NONE, SyscallTimes
    from reperf.views.tracing.call_arguments import CallArguments
    from reperf.views.tracing.call_text import EXITS, NAME, ROLE, CallText
    from reperf.views.tracing.line_writer import LineWriter

COPY, TRACEPOINT = 3, 4
RESULT_COLUMN = 70
_RING_PATH = "anon_inode:[io_uring]"
_STACK_MARGIN = " " * 39


class LineStyle(NamedTuple):
    shortest: int = 0  # in nanoseconds
    failures_only: bool = False
    full_times: bool = False  # the clock's, not those since the first event
    cpus: bool = False
    comms: bool = True
    names_files: bool = True  # which is safe only if every close will be seen
    most_lines: int | None = None
    stack_depth: int = 127
    tracepoints: tuple[str, ...] = ()  # the patterns of other events to show
    print_formats: bool = False  # those are shown as `script` shows them


class CallLines(SyscallTimes):
    def __init__(
        self,
        session: Session,
        choice: CallChoice,
        style: LineStyle,
        output: BinaryIO,
        stop: Callable[[], None],
    ) -> None:
        """`stop` is called once the most lines have been written."""
        self.stop = stop
        self.prints_formats = style.print_formats
        self.tracepoints = tracepoint_events(session, *style.tracepoints)
        singles = tracepoint_events(session, "syscalls:sys_enter_*")
        copies = {event: layout for event, layout in singles.items() if copied_strings(layout)}
        self.chained_events = IntList([event.has_callchains for event in session.events])
        needs = NAMED_AS_READ if any(self.chained_events) else Needs()
        kinds = {COPY: copies, TRACEPOINT: self.tracepoints}
        SyscallTimes.__init__(self, session, choice, kinds, needs)
        self.lines = LineWriter(output)
        self.text = CallText(self.lines, self.threads, self.abis, session.recording.big_endian)
        self.arguments = CallArguments(self.text, self.enters, copies, style.names_files)
        self.stacks = StackNumbers(self._stack_text, style.stack_depth)
        self.shortest, self.failures_only = style.shortest, style.failures_only
        self.shows_entries = not (style.shortest or style.failures_only)
        self.shows_cpu, self.shows_comm = style.cpus, style.comms
        self.lines_left = style.most_lines or 1 << 62
        self.has_base_time, self.base_time = style.full_times, 0
        self.entry_cpus = self.threads.column()
        self.unfinished = NONE  # the thread of the last entry, until its line is written

        text = self.lines.text
        self.no_time, self.no_duration = text("         ? "), text("(         ): ")
        if choice.names == frozenset():  # tracepoints alone have no durations
            self.no_duration = text("")
        self.duration_end, self.equals = text(" ms): "), text("= ")
        self.continued, self.continued_end = text(" ... [continued]: "), text("())")
        self.never_returns, self.dots = text("= ?\n"), text(" ...\n")
        self.open_cpu, self.close_cpu = text("["), text("] ")

    def name_files(self, pid: int, paths: Mapping[int, str]) -> None:
        """For what a process had open before the trace began."""
        self.arguments.files.restart(pid, _RING_PATH not in paths.values())
        for descriptor, path in paths.items():
            self.arguments.files.set_name(pid, descriptor, self.lines.text(printable(path)), 0)

    def add(self, batch: SampleBatch) -> None:
        SyscallTimes.add(self, batch)
        self.lines.flush()
        if not self.lines_left:
            self.stop()

    def finish(self, profile: Profile) -> Profile:
        self.add_unfinished()
        self.lines.flush()
        return profile

    def add_record(self, record: Record) -> None:
        body = record.body
        if isinstance(body, Lost) and body.samples:
            self.add_unfinished()
            self.lines.write(f"LOST {body.samples} events!\n")
        elif isinstance(body, Task) and body.pid != body.parent_pid:
            if not record.misc & Misc.FORK_EXEC:  # as one that was running at the start is listed
                parent = self.threads.find(body.parent_tid)
                self.arguments.files.fork(body.parent_pid, body.pid, self.entry_times[parent])
        elif isinstance(body, Comm) and record.misc & Misc.COMM_EXEC:
            self.arguments.files.restart(body.pid, True)  # any may have been marked to close
        SyscallTimes.add_record(self, record)

    def note_loss(self) -> None:
        self.arguments.forget(self.lost_until)

    def add_sample(self, batch: SampleBatch, sample: I64, kind: I32) -> I32:
        return SyscallTimes.add_sample(self, batch, sample, kind) if self.lines_left else 0

    def start_clock(self, time: U64) -> I32:
        """Times count from the first event of those that were chosen."""
        if not self.has_base_time:
            self.has_base_time, self.base_time = True, time
        return 0

    def show_enter(self, batch: SampleBatch, sample: I64, thread: I32, call: I32) -> I32:
        is_kept: cython.bint = self.kept_calls.items[call] != 0
        if is_kept:
            self.start_clock(batch.times.items[sample])
        if is_kept or self.unfinished == thread:
            self.add_unfinished()
        if call >= self.text.call_layouts.count:
            self.make_layouts()
        layout: I32 = self.arguments.enter(batch, sample, thread, call)
        cpu: I32 = max(batch.cpus.items[sample], 0)
        self.entry_cpus.items[thread] = cpu
        if not (is_kept and self.shows_entries and self.lines_left):
            return 0
        if self.text.layouts.items[layout + ROLE] != EXITS:
            self.unfinished = thread
            return 0
        self.add_head(thread, batch.times.items[sample], cpu, 0)
        start: I64 = self.lines.out.size
        self.arguments.add_call(thread)
        self.pad(start, RESULT_COLUMN)
        self.lines_left -= 1
        return self.lines.add(self.never_returns)

    def show_exit(
        self, batch: SampleBatch, sample: I64, thread: I32, call: I32, result: I64
    ) -> I32:
        entry: U64 = self.entry_times.items[thread]
        duration: U64 = batch.times.items[sample] - entry if entry else 0
        if self.kept_calls.items[call]:
            self.start_clock(batch.times.items[sample])
        is_shown: cython.bint = self.kept_calls.items[call] != 0 and duration >= self.shortest
        if is_shown and (-MAX_ERRNO <= result < 0 or not self.failures_only):
            self.add_line(batch, sample, thread, call, result)
        if self.unfinished == thread:
            self.unfinished = NONE
        return self.arguments.leave(thread, result, batch.times.items[sample], entry != 0)

    def add_line(self, batch: SampleBatch, sample: I64, thread: I32, call: I32, result: I64) -> I32:
        if call >= self.text.call_layouts.count:
            self.make_layouts()
        entry: U64 = self.entry_times.items[thread]
        self.add_head(thread, entry, batch.cpus.items[sample], batch.times.items[sample])
        start: I64 = self.lines.out.size
        layout: I32 = (
            self.arguments.layouts.items[thread] if entry else self.text.call_layouts.items[call]
        )
        if entry and (self.unfinished == thread or not self.shows_entries):
            self.arguments.add_call(thread)
        else:
            self.lines.add(self.continued)
            self.lines.add(self.text.layouts.items[layout + NAME])
            self.lines.add(self.continued_end)
        self.pad(start, RESULT_COLUMN)
        self.lines.add(self.equals)
        self.text.add_result(layout, result)
        return self.end_event(batch, sample)

    def show_other(self, batch: SampleBatch, sample: I64, thread: I32, kind: I32) -> I32:
        if kind == COPY:
            return self.arguments.add_strings(batch, sample, thread)
        self.start_clock(batch.times.items[sample])
        self.add_unfinished()
        if self.lines_left:
            self.add_head(thread, batch.times.items[sample], batch.cpus.items[sample], 0)
            self.add_tracepoint(batch, sample)
            self.end_event(batch, sample)
        return 0

    def add_unfinished(self) -> I32:
        thread: I32 = self.unfinished
        self.unfinished = NONE
        if thread == NONE or not self.entry_times.items[thread] or not self.lines_left:
            return 0
        self.add_head(thread, self.entry_times.items[thread], self.entry_cpus.items[thread], 0)
        start: I64 = self.lines.out.size
        self.arguments.add_call(thread)
        self.lines.add_spaces(start + RESULT_COLUMN - 4 - self.lines.out.size)
        self.lines_left -= 1
        return self.lines.add(self.dots)

    def add_head(self, thread: I32, time: U64, cpu: I32, end: U64) -> I32:
        """`time` and `end` are 0 where they are not known."""
        if time:
            self.lines.add_milliseconds(max(time, self.base_time) - self.base_time + 500, 10)
            self.lines.add_spaces(1)
        else:
            self.lines.add(self.no_time)
        if self.shows_cpu and cpu >= 0:
            self.lines.add(self.open_cpu)
            self.lines.out.add_decimal(cpu, 3, ZERO)
            self.lines.add(self.close_cpu)
        if time and end:
            self.lines.add(self.text.opening)
            self.lines.add_milliseconds(end - time + 500, 6)
            self.lines.add(self.duration_end)
        else:
            self.lines.add(self.no_duration)
        if self.shows_comm:
            self.text.comm_of(thread)
            return self.lines.add(self.threads.labels.items[thread])
        self.lines.add_signed(self.threads.tids.items[thread])
        return self.lines.add_spaces(1)

    def pad(self, start: I64, width: I64) -> I32:
        return self.lines.add_spaces(max(start + width - self.lines.out.size, 1))

    def end_event(self, batch: SampleBatch, sample: I64) -> I32:
        self.lines_left -= 1
        self.lines.end_line()
        event: I32 = batch.events.items[sample]
        if event < self.chained_events.count and self.chained_events.items[event]:
            self.lines.add(self.stacks.of(batch, sample))
        return 0

    def add_tracepoint(self, batch: SampleBatch, sample: I64) -> I32:
        with cython.gil:
            self._write_tracepoint(batch.events.items[sample], batch.raw(sample))
        return 0

    def make_layouts(self) -> I32:
        with cython.gil:
            self._lay_out_calls()
        return 0

    def _lay_out_calls(self) -> None:
        for call in range(self.text.call_layouts.count, len(self.calls)):
            self.text.add_layout(self.calls.owners[call], self.call_names[call])

    def _write_tracepoint(self, event: int, raw: bytes) -> None:
        layout = self.tracepoints[event]
        symbol_of = self.session.machine.kernel_symbol
        fields = layout.text(raw, symbol_of) if self.prints_formats else layout.arguments_text(raw)
        self.lines.write(f"{printable(layout.full_name)}({fields})")

    def _stack_text(self, frames: list[int], addresses: list[int]) -> int:
        lines = []
        for frame in frames:
            for level in self.session.names.levels(frame):
                call = level.function
                name = call.name or f"[{self.session.frames.offset_of(frame):#x}]"
                place = "inlined" if call.inlined else shown_path(self.session.objects[call.object])
                lines.append(f"{_STACK_MARGIN}{printable(f'{name} ({place})')}\n")
        return self.lines.text("".join(lines))
