"""Counts the threads that were on a CPU when each sample was taken."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython

from reperf.errors import ReperfError
from reperf.perfdata.constants import Misc, RecordType
from reperf.profile.sinks.needs import Needs
from reperf.report.derived import PARALLELISM

if TYPE_CHECKING:
    from reperf.session.session import Session

if not cython.compiled:
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64
    from reperf.perfdata.samples import SampleDecoder
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.sinks.side_records import SideRecords

SWITCH, SWITCH_CPU_WIDE = int(RecordType.SWITCH), int(RecordType.SWITCH_CPU_WIDE)
COMM, FORK, EXIT = int(RecordType.COMM), int(RecordType.FORK), int(RecordType.EXIT)
SWITCH_OUT = int(Misc.SWITCH_OUT)


class RunningThreads:
    def __init__(self, session: Session) -> None:
        self.needs = Needs(
            computed=frozenset({(PARALLELISM, self.counts_of)}),
            side_records=frozenset({SWITCH, SWITCH_CPU_WIDE, COMM, FORK, EXIT}),
        )
        self.name = session.recording.name
        self.threads = session.threads
        self.running: set[int] = set()

    def counts_of(self, batch: SampleBatch) -> IntList:
        records: SideRecords = batch.side_records
        counts: IntList = IntList()
        index: I64
        for index in range(len(records)):
            self.count_up_to(batch, records.following.items[index], counts)
            self.apply(records, index)
        self.count_up_to(batch, batch.count, counts)
        return counts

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

    def count_up_to(self, batch: SampleBatch, end: I64, counts: IntList) -> I32:
        sample: I64
        for sample in range(counts.count, end):
            is_unlisted = self.threads[batch.threads.items[sample]].tid not in self.running
            counts.append(len(self.running) + is_unlisted)
        return 0
