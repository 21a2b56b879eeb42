"""Counts the threads that were on a CPU when each sample was taken."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython

from reperf.errors import ReperfError
from reperf.perfdata.constants import Misc, RecordType
from reperf.profile.sinks.needs import Needs
from reperf.report.derived import MOMENT

if TYPE_CHECKING:
    from reperf.session.session import Session

if not cython.compiled:
    from reperf.base.types import I32, I64
    from reperf.perfdata.samples import SampleDecoder
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.sinks.side_records import SideRecords
    from reperf.profile.sinks.sink import Sink

SWITCH, SWITCH_CPU_WIDE = int(RecordType.SWITCH), int(RecordType.SWITCH_CPU_WIDE)
COMM, FORK, EXIT = int(RecordType.COMM), int(RecordType.FORK), int(RecordType.EXIT)
SWITCH_OUT = int(Misc.SWITCH_OUT)


class RunningThreads(Sink):
    def __init__(self, session: Session) -> None:
        signs = frozenset({SWITCH, SWITCH_CPU_WIDE, COMM, FORK, EXIT})
        Sink.__init__(self, Needs(columns=frozenset({MOMENT}), side_records=signs))
        self.name = session.recording.name
        self.threads = session.threads
        self.running: set[int] = set()
        self.counts: dict[tuple[int, int], int] = {}  # by thread and value set

    def add(self, batch: SampleBatch) -> None:
        records: SideRecords = batch.side_records
        first: I64 = 0
        index: I64
        for index in range(len(records)):
            self.count(batch, first, records.following.items[index])
            first = records.following.items[index]
            self.apply(records, index)
        self.count(batch, first, batch.count)

    def apply(self, records: SideRecords, index: I64) -> I32:
        kind: I32 = records.type_of(index)
        who: SampleDecoder = records.sample_id(index)
        if kind == SWITCH_CPU_WIDE:
            raise ReperfError(f"{self.name} is of whole CPUs; latency is that of one program")
        if kind == EXIT or (kind == SWITCH and records.misc_of(index) & SWITCH_OUT):
            self.running.discard(who.tid)
        elif kind in (SWITCH, COMM, FORK) and who.time:
            self.running.add(who.tid)
        return 0

    def count(self, batch: SampleBatch, first: I64, end: I64) -> I32:
        sample: I64
        for sample in range(first, end):
            thread: I32 = batch.threads.items[sample]
            is_unlisted = self.threads[thread].tid not in self.running
            self.counts[thread, batch.value_sets.items[sample]] = len(self.running) + is_unlisted
        return 0
