"""Has other threads scan the units and line tables that are about to be needed.

This only saves time. Where anything goes wrong the caller gets no scan. It then does the work
itself, and reports the damage.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import cython

from reperf.base.pool import Pool
from reperf.errors import ReperfError

if not cython.compiled:
    from reperf.base.borrowed import borrowed, size_of_list
    from reperf.base.jobs import Job
    from reperf.base.types import I32, I64
    from reperf.dwarf.info.sections import Section
    from reperf.dwarf.info.units import Unit

# In bytes of the section.
JOB_SIZE = 256 << 10
SMALLEST_JOB = 16 << 10
LARGEST_GAP = 32 << 10  # between the scans of one job
LARGEST_SCAN = 16 << 20  # a job holds all its bytes in memory
AHEAD_FOR_A_THREAD = 2 << 20
MOST_AHEAD = 32 << 20


class Scan:
    """One pass over the part of a section that belongs to a unit."""

    def __init__(self, unit: Unit, section: Section, start: I64, end: I64) -> None:
        self.unit = unit
        self.section = section
        self.start = start
        self.end = end

    def move_to(self, window: Section) -> I32:
        """From now on it reads only `window`, and nothing else that another thread changes."""
        return 0

    def run(self) -> I32:
        return 0

    def move_back(self) -> I32:
        """Lets go of the window."""
        return 0


class Scanning(Job):
    """Scans whose parts lie close together, in order."""

    def __init__(self, scans: list[Scan]) -> None:
        Job.__init__(self)
        first: Scan = scans[0]
        last: Scan = scans[len(scans) - 1]
        self.scans = scans
        self.section = first.section
        self.size = last.end - first.start
        self.window: Section = first.section.window(first.start, last.end)
        scan: Scan
        for scan in scans:
            scan.move_to(self.window)

    def run(self) -> I32:
        self.window.fill()
        index: I64
        for index in range(size_of_list(self.scans)):
            cython.cast(Scan, borrowed(self.scans, index)).run()
        return 0


class ScansAhead:
    """`scans` come in the order in which they will be taken. It must be closed before the pool."""

    def __init__(self, scans: Iterator[Scan], pool: Pool) -> None:
        self.pool = pool
        self.groups = filter(_is_worth_a_job, _groups(scans) if pool.threads > 1 else ())
        self.room = min(AHEAD_FOR_A_THREAD * pool.threads, MOST_AHEAD)
        self.started: dict[Unit, Scanning] = {}  # by their first unit
        self.finished: dict[Unit, Scan] = {}
        self.borrower: Section | None = None

    def take(self, unit: Unit) -> Scan | None:
        """The unit's scan, if a job has run it."""
        with suppress(ReperfError):
            self.start_jobs()
        job: Scanning | None = self.started.get(unit)
        if job is not None:
            with suppress(ReperfError):
                self.finish(job)
            self.room += job.size
            del self.started[unit]
        return self.finished.pop(unit, None)

    def finish(self, job: Scanning) -> I32:
        """The caller reads the same bytes next, so it borrows the job's."""
        self.pool.finish(job)
        job.section.check_file()
        self.end_loan()
        self.borrower = job.section
        job.section.borrow_page(job.window)
        scan: Scan
        for scan in job.scans:
            scan.move_back()
            self.finished[scan.unit] = scan
        return 0

    def end_loan(self) -> I32:
        return 0 if self.borrower is None else self.borrower.borrow_page(None)

    def start_jobs(self) -> I32:
        while self.room > 0 and (scans := next(self.groups, None)):
            first: Scan = scans[0]
            job: Scanning = Scanning(scans)
            self.room -= job.size
            self.started[first.unit] = job
            self.pool.start(job)
        return 0

    def close(self) -> None:
        for job in self.started.values():
            self.pool.cancel(job)
        self.end_loan()


def _groups(scans: Iterator[Scan]) -> Iterator[list[Scan]]:
    """The scans of each job. The first few are left out, since the caller needs those at once.

    So a small question starts no thread.
    """
    group: list[Scan] = []
    left_out: I64 = 0
    scan: Scan
    for scan in scans:
        if left_out < JOB_SIZE:
            left_out += scan.end - scan.start
        elif scan.end - scan.start <= LARGEST_SCAN:
            if group and not _can_join(scan, group[0], group[len(group) - 1]):
                yield group
                group = []
            group.append(scan)
    if group:
        yield group


def _is_worth_a_job(scans: list[Scan]) -> bool:
    first: Scan = scans[0]
    last: Scan = scans[len(scans) - 1]
    return last.end - first.start >= SMALLEST_JOB


def _can_join(scan: Scan, first: Scan, last: Scan) -> cython.bint:
    return (
        scan.section is first.section
        and 0 <= scan.start - last.end <= LARGEST_GAP
        and last.end - first.start < JOB_SIZE
    )
