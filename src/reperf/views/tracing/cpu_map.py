"""`sched map`: a line for each switch, with a column for each CPU."""

from __future__ import annotations

from string import ascii_uppercase
from typing import TYPE_CHECKING, BinaryIO

import cython

from reperf.profile.sinks.needs import Needs
from reperf.tuples import NamedTuple

if TYPE_CHECKING:
    from reperf.session.session import Session

if not cython.compiled:
    from reperf.base.lists import IntList
    from reperf.base.text_buffer import SPACE
    from reperf.base.types import I32, I64, U64
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.tracing.sched.events import SchedSink
    from reperf.views.tracing.line_writer import LineWriter

STAR = ord("*")
_SHORT_NAMES = [f"{letter}{digit}" for digit in range(10) for letter in ascii_uppercase]


class MapStyle(NamedTuple):
    compact: bool = False  # a CPU gets its column at its first switch
    cpus: frozenset[int] = frozenset()
    names: frozenset[str] = frozenset()
    fuzzy: bool = False  # a part of a name will do
    verbose: bool = False  # each line spells out its thread

    def keeps(self, name: str) -> bool:
        if self.fuzzy and self.names:
            return any(map(name.__contains__, self.names))
        return not self.names or name in self.names


class CpuMap(SchedSink):
    def __init__(self, session: Session, style: MapStyle, output: BinaryIO) -> None:
        SchedSink.__init__(self, session, [], Needs())
        self.style = style
        self.is_compact, self.is_verbose = style.compact, style.verbose
        self.shows_all_cpus, self.has_names = not style.cpus, bool(style.names)
        self.shown_cpus = IntList(
            [cpu in style.cpus for cpu in range(max(style.cpus, default=0) + 1)]
        )
        self.columns = IntList()  # their CPUs
        self.short_names: dict[int, str] = {}
        self.lines = LineWriter(output)
        self.blank, self.dash = self.lines.text("   "), self.lines.text("-  ")
        self.secs = self.lines.text(" secs ")
        self.cells = self.threads.column()  # `blank` until the thread has run
        self.matches = self.threads.column()
        self.legends_due = self.threads.column()

    def add(self, batch: SampleBatch) -> None:
        SchedSink.add(self, batch)
        self.lines.flush()

    def add_switch(self, batch: SampleBatch, sample: I64, prev: I32, following: I32) -> I32:
        cpu: I32 = batch.cpus.items[sample]
        is_new_column: cython.bint = self.add_column(cpu) != 0
        if self.threads.labels.items[following] < 0 or not self.cells.items[following]:
            self.describe(following, True)
        if self.threads.labels.items[prev] < 0:
            self.describe(prev, False)
        if not self.shows_all_cpus and not (
            cpu < self.shown_cpus.count and self.shown_cpus.items[cpu]
        ):
            return 0
        if self.matches.items[following]:
            self.add_row(batch.times.items[sample], cpu, self.cells.items[following])
            if self.legends_due.items[following] or (self.is_verbose and following):
                self.legends_due.items[following] = False
                self.lines.add(self.threads.labels.items[following])
            if is_new_column:
                self.add_cpu_note(cpu)
            self.lines.end_line()
        if self.has_names and self.matches.items[prev] and self.cells.items[prev]:
            self.add_row(batch.times.items[sample], cpu, self.dash)
            self.lines.end_line()
        return 0

    def add_column(self, cpu: I32) -> I32:
        """Returns whether a compact map has gained one."""
        column: I64
        if not self.is_compact:
            while self.columns.count <= cpu:
                self.columns.append(self.columns.count)
            return False
        for column in range(self.columns.count):
            if self.columns.items[column] == cpu:
                return False
        self.columns.append(cpu)
        return True

    def add_row(self, time: U64, cpu: I32, cell: I32) -> I32:
        column: I64
        self.lines.add_spaces(2)
        for column in range(self.columns.count):
            other: I32 = self.columns.items[column]
            thread: I32 = self.running.items[other]
            self.lines.out.add_byte(STAR if other == cpu else SPACE)
            if other == cpu:
                self.lines.add(cell)
            else:
                self.lines.add(self.cells.items[thread] if thread >= 0 else self.blank)
        self.lines.add_spaces(2)
        self.lines.add_seconds(time, 12)
        return self.lines.add(self.secs)

    def add_cpu_note(self, cpu: I32) -> I32:
        with cython.gil:
            self.lines.write(f" (CPU {cpu})")
        return 0

    def describe(self, thread: I32, is_running: cython.bint) -> I32:
        with cython.gil:
            self._describe(thread, is_running)
        return 0

    def _describe(self, thread: int, is_running: cython.bint) -> None:
        name = self.threads.names[thread]
        self.matches[thread] = self.style.keeps(name)
        has_run = is_running or self.cells[thread]
        if thread and has_run and self.matches[thread] and thread not in self.short_names:
            self.short_names[thread] = _SHORT_NAMES[len(self.short_names) % len(_SHORT_NAMES)]
        short_name = self.short_names.get(thread, "- " if thread else ". ")
        if has_run:
            self.cells[thread] = self.lines.text(f"{short_name} ")
        legend = f"{short_name} => {name}:{self.threads.tids[thread]}"
        self.threads.labels[thread] = self.lines.text(legend)
        self.legends_due[thread] = True
