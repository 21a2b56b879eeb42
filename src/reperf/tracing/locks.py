"""`lock contention`: the waits for the kernel's locks, by caller, thread or lock."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython

from reperf.profile.sinks.field_columns import field_column
from reperf.profile.sinks.needs import Needs
from reperf.tracing.lock_names import LockCallers, lock_name
from reperf.tracing.sink import required_events
from reperf.tracing.stack_numbers import NAMED_AS_READ
from reperf.tuples import NamedTuple

if TYPE_CHECKING:
    from reperf.session.session import Session

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.tracing.durations import Durations
    from reperf.tracing.sink import TraceSink
    from reperf.tracing.stack_numbers import StackNumbers

BEGIN, END = 1, 2
TYPE_BITS = 0x3F
NESTING = (
    4  # a waiting thread may be interrupted by a softirq, that by an interrupt, that by an NMI
)


class LockChoice(NamedTuple):
    """An empty field keeps everything."""

    by: str = "caller"  # or thread, or address
    types: frozenset[int] = frozenset()  # as the tracepoint's flags
    locks: frozenset[int | str] = frozenset()  # addresses and symbols
    functions: frozenset[str] = frozenset()  # parts of a name in the stack
    stack_depth: int = 8
    stack_skip: int = 0


class Contention(NamedTuple):
    """Times are in nanoseconds."""

    name: str
    identity: int  # a thread's id, or a lock's address
    flags: int
    stack: list[tuple[int, str]]  # of a caller: each address, and its name
    contended: int
    wait_total: int
    wait_max: int
    wait_min: int
    avg_wait: int


class LockWaits(TraceSink):
    def __init__(self, session: Session, choice: LockChoice) -> None:
        begins = required_events(session, "lock:contention_begin", "lock")
        ends = required_events(session, "lock:contention_end", "lock")
        reads_stacks = choice.by == "caller" or choice.functions
        needs = NAMED_AS_READ._replace(inlines=False) if reads_stacks else Needs()
        TraceSink.__init__(self, session, {BEGIN: begins, END: ends}, needs)
        self.choice = choice
        self.by_thread, self.by_address = choice.by == "thread", choice.by == "address"
        self.kept_types = sum([1 << flags for flags in choice.types]) or ALL_BITS
        self.filters_locks = bool(choice.locks)
        self.locks = Interner()
        self.kept_locks = IntList()
        self.address = field_column(begins | ends, "lock_addr")
        self.flags = field_column(begins, "flags")
        self.callers = LockCallers(session, choice.stack_skip, choice.functions)
        self.stacks = (
            StackNumbers(self.callers.number, choice.stack_depth) if reads_stacks else None
        )

        # The waits that have begun: NESTING slots for each thread. A free one starts at 0.
        self.wait_starts = WordList()
        self.wait_locks = WordList()
        self.wait_rows = IntList()

        self.keys = Interner()  # of the rows
        self.types = WordList()
        self.contended = WordList()
        self.waits = Durations()

    def add_sample(self, batch: SampleBatch, sample: I64, kind: I32) -> I32:
        thread: I32 = self.threads.of_sample(batch, sample)
        address: U64 = self.address.word(batch, sample)
        time: U64 = batch.times.items[sample]
        waiter: I32 = thread or self.threads.idle(max(batch.cpus.items[sample], 0))
        slot: I64 = self.slot_of(waiter, address)
        start: U64 = self.wait_starts.items[slot] if self.wait_locks.items[slot] == address else 0
        if start and self.may_span_loss(start, time):
            self.wait_starts.items[slot] = start = 0
        if kind == END:
            if start:
                self.waits.add(self.wait_rows.items[slot], max(time, start) - start)
                self.wait_starts.items[slot] = 0
        elif not start:  # a mutex begins twice: when it spins, and when it goes to sleep
            row: I32 = self.row_of(batch, sample, thread, address)
            if row >= 0:
                self.contended.items[row] += 1
                self.wait_starts.items[slot] = time
                self.wait_locks.items[slot] = address
                self.wait_rows.items[slot] = row
        return 0

    def slot_of(self, waiter: I32, address: U64) -> I64:
        """That of its wait for this lock; or else a free one, or that of its oldest wait."""
        slot: I64
        oldest: I64 = waiter * NESTING
        if oldest >= self.wait_starts.count:
            self.wait_starts.resize(oldest + NESTING, 0)
            self.wait_locks.resize(oldest + NESTING, 0)
            self.wait_rows.resize(oldest + NESTING, 0)
        for slot in range(waiter * NESTING, (waiter + 1) * NESTING):
            if self.wait_starts.items[slot] and self.wait_locks.items[slot] == address:
                return slot
            if self.wait_starts.items[slot] < self.wait_starts.items[oldest]:
                oldest = slot
        return oldest

    def row_of(self, batch: SampleBatch, sample: I64, thread: I32, address: U64) -> I32:
        """-1 for a wait that the filters leave out."""
        flags: U64 = self.flags.word(batch, sample) & TYPE_BITS
        if not self.kept_types >> flags & 1:
            return -1
        if self.filters_locks and not self.keeps_lock(address):
            return -1
        key: U64 = 0
        if self.stacks is not None:
            key = self.stacks.of(batch, sample)
            if not key:
                return -1
        if self.by_thread:
            key = thread
        elif self.by_address:
            key = address
        row: I32 = self.keys.intern(0, key)
        if row == self.types.count:
            self.types.append(flags)
            self.contended.append(0)
        return row

    def keeps_lock(self, address: U64) -> I32:
        lock: I32 = self.locks.intern(0, address)
        if lock == self.kept_locks.count:
            with cython.gil:
                self.kept_locks.append(self._is_chosen(address))
        return self.kept_locks.items[lock]

    def _is_chosen(self, address: int) -> bool:
        locks = self.choice.locks
        return address in locks or lock_name(self.session, address) in locks

    def rows(self, key: str, most: int | None) -> list[Contention]:
        """The greatest first, by a field of theirs. One without a finished wait is left out."""
        rows = [self._row(row) for row in range(len(self.keys))]
        rows = [row for row in rows if row.wait_total]
        rows = sorted(rows, key=lambda row: getattr(row, key), reverse=True)[:most]
        if self.by_address:
            return [row._replace(name=lock_name(self.session, row.identity)) for row in rows]
        return rows

    def _row(self, row: int) -> Contention:
        name, identity = "", self.keys.keys[row]
        stack: list[tuple[int, str]] = []
        if self.by_thread:
            name, identity = self.threads.names[identity], self.threads.tids[identity]
        elif not self.by_address:
            name, stack = self.callers.items[identity]
        waits = self.waits.of(row)
        times = waits.total, waits.most, waits.least, waits.total // max(waits.samples, 1)
        return Contention(name, identity, self.types[row], stack, self.contended[row], *times)
