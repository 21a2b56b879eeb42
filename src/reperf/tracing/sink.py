"""The base of the sinks that follow tracepoints one by one, in step with the other records."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from heapq import heappop
from typing import TYPE_CHECKING

import cython

from reperf.errors import LimitExceeded, ReperfError
from reperf.perfdata.constants import RecordType, SampleType
from reperf.perfdata.records import Record
from reperf.profile.sinks.needs import Needs
from reperf.session.gaps_ahead import follow_gaps
from reperf.session.tracepoints import tracepoint_events
from reperf.tracing.threads import THREAD_RECORDS

if TYPE_CHECKING:
    from reperf.session.session import Session
    from reperf.tracepoints.event_format import EventFormat

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.sinks.sink import Sink
    from reperf.tracing.copies import Copies
    from reperf.tracing.threads import TracedThreads

MAX_CPUS = 8192  # the kernel's own ceiling
BRIEF = 1_000_000  # nanoseconds, in which a thread will hardly visit another CPU and come back


def required_events(session: Session, name: str, recorder: str) -> dict[int, EventFormat]:
    """The formats of this tracepoint, by event. `recorder` is the command that records it."""
    origin, remedy = session.recording.name, f"'reperf {recorder} record' makes such a recording"
    formats = tracepoint_events(session, name)
    if not session.tracepoint_formats and any(event.is_tracepoint for event in session.events):
        raise ReperfError(f"{origin} lacks the formats of its tracepoints, so they cannot be read")
    if not formats:
        raise ReperfError(f"{origin} has no {name} events; {remedy}")
    for event in formats:
        for field in (SampleType.RAW, SampleType.TIME, SampleType.TID):
            if field not in session.events[event].attr.sample_type:
                raise ReperfError(f"{origin}: its {name} events lack {field.name}; {remedy}")
    return formats


class TraceSink(Sink):
    def __init__(
        self, session: Session, kinds: Mapping[int, Collection[int]], needs: Needs
    ) -> None:
        """`kinds` numbers, from 1, the kinds of sample that `add_sample` takes: their events.

        The kind -1 is a switch in, for a sink that needs SWITCH records and reads raw batches.
        """
        records = THREAD_RECORDS | {RecordType.LOST}
        taken = frozenset[int]() if needs.stacks else frozenset[int]().union(*kinds.values())
        Sink.__init__(self, needs | Needs(side_records=records, raw_events=taken))
        self.session = session
        self.threads = TracedThreads()
        self.kinds = IntList([0] * len(session.events))
        for kind, events in kinds.items():
            for event in events:
                self.kinds[event] = kind
        self.copies = Copies(session.events, [each for each, kind in enumerate(self.kinds) if kind])
        self.gaps = follow_gaps(session.recording)
        self.next_gap = ALL_BITS
        self.lost_until = 0  # the end of the losses that have begun
        self.last_told = 0  # the time of the last LOST record
        self.cpus_told = WordList([0] * (MAX_CPUS + 1))  # the same by CPU; then for those of none

    def add(self, batch: SampleBatch) -> None:
        first: I64 = 0
        self.kinds.resize(len(self.session.events), 0)
        self.threads.learn(self.session.threads)
        self.pass_gaps(0)
        for following, record in batch.side_records:
            self._add_range(batch, first, following)
            self.add_record(record)
            first = following
        self._add_range(batch, first, batch.count)

    def add_record(self, record: Record) -> None:
        self.threads.apply(record)

    def _add_range(self, batch: SampleBatch, first: I64, end: I64) -> None:
        with cython.nogil:
            self.add_samples(batch, first, end)

    def add_samples(self, batch: SampleBatch, first: I64, end: I64) -> I32:
        sample: I64
        for sample in range(first, end):
            event: I32 = batch.events.items[sample]
            kind: I32 = self.kinds.items[event] if event >= 0 else event
            if batch.cpus.items[sample] >= MAX_CPUS:
                self.refuse_cpu(batch.cpus.items[sample])
            if batch.times.items[sample] > self.next_gap:
                self.pass_gaps(batch.times.items[sample])
            if kind and not self.copies.is_copy(batch, sample):
                self.add_sample(batch, sample, kind)
        return 0

    def add_sample(self, batch: SampleBatch, sample: I64, kind: I32) -> I32:
        return 0

    def pass_gaps(self, time: U64) -> I32:
        """A LOST record comes too late: after the first record past the loss."""
        with cython.gil:
            self._take_gaps(time)
        return 0

    def _take_gaps(self, time: int) -> None:
        while self.gaps and self.gaps[0][0] < time:
            _, end, is_told, cpu = heappop(self.gaps)
            self.lost_until = max(self.lost_until, end)
            if is_told:
                self.last_told = max(self.last_told, end)
                self.cpus_told[cpu if 0 <= cpu < MAX_CPUS else MAX_CPUS] = self.last_told
            self.note_loss()
        self.next_gap = self.gaps[0][0] if self.gaps else ALL_BITS

    def note_loss(self) -> None:
        """A gap has begun, and `lost_until` covers it."""

    def may_span_loss(self, start: U64, end: U64) -> cython.bint:
        """If so, the two may be the start of one wait and the end of a later one."""
        if start >= self.lost_until:
            return False
        return end > start + BRIEF or start < self.last_told

    def has_lost_since(self, cpu: I32, time: U64) -> cython.bint:
        """For a record of this CPU, which its ring takes only after it has told of any loss."""
        return time < max(self.cpus_told.items[cpu], self.cpus_told.items[MAX_CPUS])

    def refuse_cpu(self, cpu: I32) -> I32:
        with cython.gil:
            raise LimitExceeded(
                f"{self.session.recording.name}: a sample is of CPU {cpu}, "
                f"and the limit is {MAX_CPUS} CPUs"
            )
