"""`sched latency`: how long each thread waited for a CPU once it could run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING

import cython

from reperf.profile.sinks.needs import Needs
from reperf.tuples import NamedTuple

if TYPE_CHECKING:
    from reperf.session.session import Session

if not cython.compiled:
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.tracing.durations import Durations
    from reperf.tracing.sched.events import MIGRATION, RUNNABLE, RUNTIME, WAKEUP, SchedSink

UNSEEN, SLEEPING, WAITING, RUNNING = range(4)
LATENCY_KEYS = {
    "avg": "average",
    "max": "longest",
    "switch": "delays",
    "runtime": "runtime",
    "pid": "tid",
}


class Latency(NamedTuple):
    """Of one thread, or of all that have one name. Times are in nanoseconds."""

    name: str
    tid: int
    threads: int
    runtime: int
    delays: int
    total: int
    longest: int
    longest_end: int

    @property
    def average(self) -> int:
        return self.total // max(self.delays, 1)


class Latencies(SchedSink):
    def __init__(self, session: Session, cpu: int | None = None) -> None:
        """With `cpu`, only what ran on that one counts."""
        kinds = [WAKEUP, RUNTIME] if cpu is None else [WAKEUP, RUNTIME, MIGRATION]
        SchedSink.__init__(self, session, kinds, Needs())
        self.cpu = -1 if cpu is None else cpu
        self.runtime = self.column("runtime")
        self.states = self.run_column()
        self.ready_times = self.run_column()
        self.runtimes = self.threads.column()
        self.longest_ends = self.threads.column()
        self.has_left = self.threads.column()
        self.delays = Durations()
        self.wakeups = 0

    def add_switch(self, batch: SampleBatch, sample: I64, prev: I32, following: I32) -> I32:
        time: U64 = batch.times.items[sample]
        cpu: I32 = batch.cpus.items[sample]
        if self.arrival:
            self.end_delay(prev, self.arrival, cpu)
        self.has_left.items[prev] = True
        if self.state_of(batch, sample) == RUNNABLE:
            self.make_ready(prev, time)
        else:
            self.states.items[prev] = SLEEPING
        if self.states.items[following] == UNSEEN:
            self.make_ready(following, time)
        return self.end_delay(following, time, cpu)

    def end_delay(self, thread: I32, time: U64, cpu: I32) -> I32:
        if self.states.items[thread] != WAITING:
            return 0
        self.states.items[thread] = RUNNING
        ready: U64 = self.ready_times.items[thread]
        if time < ready or self.may_span_loss(ready, time):
            return 0
        if self.cpu in (-1, cpu) and self.delays.add(thread, time - ready):
            self.longest_ends.items[thread] = time
        return 0

    def add_event(self, batch: SampleBatch, sample: I64, kind: I32, thread: I32) -> I32:
        time: U64 = batch.times.items[sample]
        state: U64 = self.states.items[thread]
        if kind == WAKEUP:
            # A thread may be woken before it has left the CPU. But a recording of one CPU lacks
            # the switches on the others, so there each wake-up must count.
            if state <= SLEEPING or self.cpu >= 0:
                self.wakeups += 1
                self.make_ready(thread, time)
            return 0
        if state == UNSEEN:
            self.make_ready(thread, time)
        if kind == MIGRATION:
            self.wakeups += 1
            self.ready_times.items[thread] = time
        elif self.cpu in (-1, batch.cpus.items[sample]):
            runtime: U64 = self.runtime.word(batch, sample)
            self.runtimes.items[thread] = (self.runtimes.items[thread] + runtime) & ALL_BITS
        return 0

    def make_ready(self, thread: I32, time: U64) -> I32:
        self.states.items[thread] = WAITING
        self.ready_times.items[thread] = time
        return 0

    def rows(self, by_name: bool, keys: Sequence[str]) -> list[Latency]:
        """The greatest first, by some of LATENCY_KEYS. The idle task has none."""
        seen = filter(self._is_recorded, range(1, len(self.threads)))
        rows = sorted(map(self._row, seen), key=attrgetter("tid"), reverse=True)
        if by_name:
            rows = sorted(_merged(rows), reverse=True)
        rank = attrgetter(*[LATENCY_KEYS[key] for key in keys])
        shown = [row for row in rows if row.delays or (self.is_partial and row.runtime)]
        return sorted(shown, key=rank, reverse=True)

    def _is_recorded(self, thread: int) -> bool:
        """As against one that is only mentioned, in the events of others."""
        if self.is_partial:
            return bool(self.has_left[thread] or self.runtimes[thread])
        is_known = self.threads.pids[thread] >= 0 or self.delays.of(thread).samples > 0
        return is_known and self.states[thread] != UNSEEN

    def _row(self, thread: int) -> Latency:
        delays = self.delays.of(thread)
        return Latency(
            self.threads.names[thread],
            self.threads.tids[thread],
            1,
            self.runtimes[thread],
            delays.samples,
            delays.total,
            delays.most,
            self.longest_ends[thread],
        )


def _merged(rows: Iterable[Latency]) -> list[Latency]:
    by_name: dict[str, Latency] = {}
    for row in rows:
        known = by_name.setdefault(row.name, row)
        if known is not row:
            by_name[row.name] = max(known, row, key=attrgetter("longest"))._replace(
                tid=known.tid,
                threads=known.threads + 1,
                runtime=known.runtime + row.runtime,
                delays=known.delays + row.delays,
                total=known.total + row.total,
            )
    return list(by_name.values())
