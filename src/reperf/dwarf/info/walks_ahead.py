"""Has other threads walk the units that are about to be needed.

This only saves time. Where anything goes wrong the caller gets no walk, does it itself, and meets
the damage in its turn.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import cython

from reperf.base.pool import Pool
from reperf.errors import ReperfError

if not cython.compiled:
    from reperf.base.borrowed import borrowed
    from reperf.base.jobs import Job
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64
    from reperf.dwarf.info.abbreviations import Abbreviations
    from reperf.dwarf.info.entries import Entry
    from reperf.dwarf.info.sections import Section
    from reperf.dwarf.info.unit_walk import UnitWalk
    from reperf.dwarf.info.units import Unit

# In bytes of `.debug_info`.
JOB_SIZE = 256 << 10  # less than this is walked sooner than a thread starts
LARGEST_GAP = 32 << 10  # between the units of one job
LARGEST_UNIT = 16 << 20  # a job holds its units in memory
AHEAD_FOR_A_THREAD = 2 << 20
MOST_AHEAD = 32 << 20


class Walking(Job):
    """Units that lie close together. It shares nothing that changes with any other thread."""

    def __init__(self, units: list[Unit]) -> None:
        Job.__init__(self)
        first: Unit = units[0]
        last: Unit = units[len(units) - 1]
        self.size = last.end - first.offset
        self.window: Section = first.sections.info.window(first.offset, last.end)
        shared: Abbreviations = first.sections.abbreviations
        own: Abbreviations = Abbreviations(self.window)
        self.walks = [UnitWalk(unit) for unit in units]
        self.tables = IntList()
        each: Unit
        for each in units:
            self.tables.append(own.add_copy(shared, each.table))
        self.entry = Entry()
        self.entry.attach(self.window, own, 0, first.layout, first.end)

    def run(self) -> I32:
        index: I64
        for index in range(self.tables.count):
            self.walk(cython.cast(UnitWalk, borrowed(self.walks, index)), self.tables.items[index])
        return 0

    def walk(self, walk: UnitWalk, table: I32) -> I32:
        self.entry.enter_unit(table, walk.unit.end)
        self.entry.read(walk.unit.root_offset)
        return walk.run(self.entry)


class WalksAhead:
    """`units` come in the order in which they will be taken. It must be closed."""

    def __init__(self, units: Iterator[Unit]) -> None:
        self.pool = Pool()
        self.groups = _groups(units) if self.pool.threads > 1 else iter(())
        self.room = min(AHEAD_FOR_A_THREAD * self.pool.threads, MOST_AHEAD)
        self.started: dict[Unit, Walking] = {}  # by their first unit
        self.finished: dict[Unit, UnitWalk] = {}

    def take(self, unit: Unit) -> UnitWalk | None:
        with suppress(ReperfError):
            self.start_jobs()
        job: Walking | None = self.started.get(unit)
        if job is not None:
            with suppress(ReperfError):
                self.pool.finish(job)
                unit.sections.info.adopt(job.window)
                walk: UnitWalk
                for walk in job.walks:
                    self.finished[walk.unit] = walk
            del self.started[unit]
            self.room += job.size
        return self.finished.pop(unit, None)

    def start_jobs(self) -> I32:
        while self.room > 0 and (units := next(self.groups, None)):
            job: Walking = Walking(units)
            self.started[units[0]] = job
            self.room -= job.size
            self.pool.start(job)
        return 0

    def close(self) -> None:
        for job in self.started.values():
            self.pool.cancel(job)
        self.pool.close()


def _groups(units: Iterator[Unit]) -> Iterator[list[Unit]]:
    """The units of each job. The first few are left out, since the caller needs those at once."""
    group: list[Unit] = []
    left_out: I64 = 0
    unit: Unit
    for unit in units:
        size: I64 = unit.end - unit.offset
        if left_out < JOB_SIZE:
            left_out += size
        elif size <= LARGEST_UNIT and unit.sections.abbreviations.is_one_run(unit.table):
            if group and not _can_join(unit, group[0], group[len(group) - 1]):
                yield group
                group = []
            group.append(unit)
    if group:
        yield group


def _can_join(unit: Unit, first: Unit, last: Unit) -> cython.bint:
    return (
        unit.sections is first.sections
        and unit.layout is first.layout
        and 0 <= unit.offset - last.end <= LARGEST_GAP
        and last.end - first.offset < JOB_SIZE
    )
