"""Walks the records in time order, keeping the machine up to date and lining up the samples."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator

import cython

from reperf.machine.machine import MACHINE_RECORDS, Machine
from reperf.perfdata.constants import AttrFlag, ChainMarker, CpuMode, RecordType, SampleType
from reperf.perfdata.reader import Recording
from reperf.perfdata.records import DeferredChain, Record
from reperf.session.losses import LOSS_RECORDS, Losses
from reperf.session.user_addresses import UserAddresses
from reperf.session.waits.events import WaitEvents

if not cython.compiled:
    from reperf.base.cursor import u16_at, u32_at, u64_at
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.machine.known_mappings import KnownMappings
    from reperf.machine.spaces import AddressSpaces
    from reperf.machine.tasks import TaskTable
    from reperf.perfdata.layouts import HEAD_END, HEAD_STRIDE, PERIOD_WORD, TID_WORD, TIME_WORD
    from reperf.perfdata.record_parser import RecordParser
    from reperf.perfdata.samples import SampleDecoder
    from reperf.perfdata.stream.arena import SLOT_BITS
    from reperf.profile.sinks.side_records import RecordCopier
    from reperf.session.execs import USER_ADDRESS_FIELDS, Execs
    from reperf.session.held import HeldSample
    from reperf.session.selector import Selector
    from reperf.session.waits.blame import Blame
    from reperf.session.waits.tracker import WaitTracker
    from reperf.session.workers.pending import PendingSamples

USER_DEFERRED = int(ChainMarker.USER_DEFERRED)
SAMPLE, MMAP2 = int(RecordType.SAMPLE), int(RecordType.MMAP2)
SWITCH, SWITCH_CPU_WIDE = int(RecordType.SWITCH), int(RecordType.SWITCH_CPU_WIDE)
KERNEL_MODE = int(CpuMode.KERNEL)
MAX_PENDING = 24576
LOOKAHEAD = 16
# What sets an event's samples apart from plain ones.
HAS_COUNTS, COUNTS_PER_THREAD, DEFERS = 1, 2, 4


class Replay:
    def __init__(
        self,
        recording: Recording,
        machine: Machine,
        selector: Selector,
        delivered_types: frozenset[int],
        verbatim: bool,
        elf_machine: Callable[[], int],
    ) -> None:
        self.recording = recording
        self.verbatim = verbatim
        self.arena = recording.arena
        self.data = self.arena.data
        self.layouts = recording.layouts
        self.sample = SampleDecoder(self.data, self.layouts)
        self.machine = machine
        self.spaces: AddressSpaces = machine.spaces
        self.tasks: TaskTable = machine.tasks
        self.user_addresses = UserAddresses(elf_machine)
        self.execs = Execs(machine, self.user_addresses)
        self.kernel_space = machine.kernel.space
        self.next_code_load = machine.next_code_load
        self.selector = selector
        self.parser: RecordParser = recording.parser
        self.copier = RecordCopier(self.parser)
        self.known: KnownMappings = machine.known_mappings
        applied = MACHINE_RECORDS | LOSS_RECORDS | {RecordType.CALLCHAIN_DEFERRED}
        self.is_applied = IntList([kind in applied for kind in range(RecordType.ATTR)])
        self.is_delivered = IntList([kind in delivered_types for kind in range(RecordType.ATTR)])
        self.pending, self.last_pending = PendingSamples(), PendingSamples()
        self.losses = Losses(recording)
        self.sample_counts = WordList()
        self.period_sums = WordList()
        self.default_periods = WordList()
        self.traits = IntList()
        self.counters = Interner()
        self.last_counts = WordList()
        self.deferred: dict[tuple[int, int], list[HeldSample]] = {}
        self.due: deque[HeldSample] = deque()
        self.has_waits = False
        self.is_plain = selector.keeps_all

    @property
    def in_pid_namespace(self) -> bool:
        """As far as the wake-ups have shown."""
        return bool(self.has_waits and self.waits.in_pid_namespace)

    def weigh_waits(self, events: WaitEvents) -> None:
        """Each wait then yields a sample as it ends, whose period is its length."""
        self.has_waits, self.is_plain = True, False
        self.waits = WaitTracker(self.recording, self.machine, self.selector, events)
        self.blame = Blame(self.arena, self.machine, self.user_addresses)
        self.due = self.waits.due

    def runs(self) -> Iterator[PendingSamples]:
        """Yields the next group of pending samples, which may be empty. Two objects take turns."""
        for window in self.recording.windows():
            if self.recording.is_live and len(window):
                self.machine.look_at_jit_files()
            # Runs of one size overlap best with the work on the run before.
            size = len(window) // (len(window) // MAX_PENDING + 1) + 1
            position = 0
            while True:
                position = self._advance(window, position, min(position + size, len(window)))
                yield self.pending
                if position == len(window) and not self.due:
                    break
        self._stop_waiting()
        while self.due:
            self._advance(WordList(), 0, 0)
            yield self.pending
            self._stop_waiting()

    def _advance(self, window: WordList, start: I64, end: I64) -> int:
        """Fills `pending` from this range of `window`, and returns where it stopped."""
        self.learn_events()
        self.kernel_space = self.machine.kernel.space
        self.next_code_load = self.machine.next_code_load  # a stream may have told of more
        self.pending, self.last_pending = self.last_pending, self.pending
        self.pending.clear()
        self.arena.scratch_used = 0
        while self.pending.count <= MAX_PENDING and not self.arena.scratch_is_low():
            if self.due:
                self._take_held(self.due.popleft())
                continue
            if self.is_plain:
                start = self.take_plain_samples(window, start, end)
            if start == end:
                break
            self.arena.prefetch(window.items[min(start + LOOKAHEAD, window.count - 1)])
            position: I64 = self.arena.claim(window.items[start])
            kind: I32 = u32_at(self.data, position)
            start += 1
            if kind == SAMPLE:
                self.take_sample(position)
                continue
            if self.has_waits and kind in (SWITCH, SWITCH_CPU_WIDE):
                self.sample.read_sample_id(position)
                self.waits.take_switch(self.sample)
            if self.is_applied.items[kind] and not (kind == MMAP2 and self.take_known(position)):
                self.apply(self.parser.record_at(position))
            if self.is_delivered.items[kind]:
                self.deliver(position, self.pending.count)
        self.pending.side_records = self.copier.take()
        self.machine.learn_build_ids()
        return start

    def _stop_waiting(self) -> None:
        """At the end, releases the samples whose later record never came."""
        held: HeldSample
        for samples in self.deferred.values():
            for held in samples:
                held.is_complete = True
            self.due.extend(samples)
        self.deferred.clear()
        if self.has_waits:
            self.waits.end_all(self.recording.queue.newest)

    def take_plain_samples(self, window: WordList, start: I64, end: I64) -> I64:
        """Does as `take_sample` for as long as there is nothing to filter, hold or read again.

        Returns where it stopped. One thread does this for all, so it reads only four fields.
        """
        pending: PendingSamples = self.pending
        entry: I64 = pending.count
        id_offset: I64 = 8 * self.layouts.id_word if self.traits.count > 1 else 0
        event_id: U64 = 0
        event: I32 = -1 if id_offset or not self.traits.count else 0
        while start < end and entry < min(pending.positions.count, MAX_PENDING):
            self.arena.prefetch(window.items[min(start + LOOKAHEAD, end - 1)])
            position: I64 = self.arena.position_of(window.items[start])
            if position < 0 or cython.cast(I32, u32_at(self.data, position)) != SAMPLE:
                break
            if id_offset and (event < 0 or event_id != u64_at(self.data, position + id_offset)):
                event_id = u64_at(self.data, position + id_offset)
                event = self.layouts.event_of(event_id)
            if event < 0 or self.traits.items[event]:
                break
            thread_offset: I64 = self.head_offset(event, TID_WORD)
            time_offset: I64 = self.head_offset(event, TIME_WORD)
            period_offset: I64 = self.head_offset(event, PERIOD_WORD)
            size: I64 = u16_at(self.data, position + 6)
            if not thread_offset or not time_offset or size < self.head_offset(event, HEAD_END):
                break
            time: U64 = u64_at(self.data, position + time_offset)
            pid: I64 = u32_at(self.data, position + thread_offset)
            tid: I64 = u32_at(self.data, position + thread_offset + 4)
            if time >= self.next_code_load or (pid | tid) >> 31:
                break
            task: I32 = self.tasks.find(pid, tid)
            process: I32 = self.tasks.processes.items[task]
            if (
                self.tasks.exec_times.items[process]
                and self.layouts.sample_types.items[event] & USER_ADDRESS_FIELDS
            ):
                break
            period: U64 = self.default_periods.items[event]
            if period_offset:
                period = u64_at(self.data, position + period_offset)
            self.arena.waiting.items[window.items[start] >> SLOT_BITS] -= 1
            self.count_sample(event, period)
            space: I32 = self.tasks.spaces.items[process]
            self.put(entry, position, 0, event, task, space, time, period)
            entry += 1
            start += 1
        if entry > pending.count:
            pending.count = entry
            self.spaces.freeze()
        return start

    def head_offset(self, event: I32, word: I32) -> I64:
        return self.layouts.heads.items[event * HEAD_STRIDE + word]

    def take_sample(self, position: I64) -> I32:
        self.sample.read_head(position)
        if self.sample.time >= self.next_code_load:
            self.machine.load_code_until(self.sample.time)
            self.next_code_load = self.machine.next_code_load
        if self.has_waits and not self.waits.take_sample(self.sample):
            return 0
        if self.traits.items[self.sample.event] and not self.verbatim:
            self.sample.read_head(position)
            self.sample.read_rest()
            if self.is_deferred():
                return self.defer(HeldSample(self.copy_of(position)))
        return self.add_sample(position, 0)

    def is_deferred(self) -> bool:
        """Whether the sample's chain ends in the cookie of a user part that is to follow."""
        if not self.traits.items[self.sample.event] & DEFERS or self.sample.chain_size < 2:
            return False
        end: I64 = self.sample.chain_at + 8 * self.sample.chain_size
        return u64_at(self.data, end - 16) == USER_DEFERRED

    def defer(self, held: HeldSample) -> I32:
        cookie: U64 = u64_at(self.data, self.sample.chain_at + 8 * self.sample.chain_size - 8)
        self.deferred.setdefault((self.sample.tid, cookie), []).append(held)
        return 0

    def add_sample(self, position: I64, deferred_position: I64) -> I32:
        sample: SampleDecoder = self.sample
        if self.verbatim or not (
            self.traits.items[sample.event] & HAS_COUNTS and sample.count_id_offset
        ):
            period: U64 = (
                sample.period if sample.has_period else self.default_periods.items[sample.event]
            )
            return self.add_pending(position, deferred_position, sample.event, sample.time, period)
        # The sample reads counters: each that has moved since its last reading counts as a sample.
        owner: I32 = 0
        if self.traits.items[sample.event] & COUNTS_PER_THREAD:
            owner = self.tasks.find(sample.pid, sample.tid)
        index: I64
        for index in range(sample.count_total):
            at: I64 = sample.counts_at + index * sample.count_stride
            counter_id: U64 = u64_at(self.data, at + sample.count_id_offset)
            counter: I32 = self.counters.intern(owner, counter_id)
            self.last_counts.resize(self.counters.keys.count, 0)
            reading: U64 = u64_at(self.data, at)
            last: U64 = self.last_counts.items[counter]
            moved: U64 = reading - last if reading >= last else reading  # it may have been reset
            self.last_counts.items[counter] = reading
            event: I32 = self.layouts.event_of(counter_id)
            if moved and event >= 0:
                self.add_pending(position, deferred_position, event, sample.time, moved)
        return 0

    def add_pending(
        self, position: I64, deferred_position: I64, event: I32, time: U64, period: U64
    ) -> I32:
        if not self.selector.is_in_scope(time, self.sample.cpu):
            return 0
        self.count_sample(event, period)
        task: I32 = self.tasks.find(self.sample.pid, self.sample.tid)
        thread: I32 = self.tasks.current_threads.items[task]
        space: I32 = self.execs.take_sample(self.sample, task, deferred_position)
        sampled_space: I32 = self.kernel_space if self.sample.mode == KERNEL_MODE else space
        if self.selector.keeps_thread(thread) and self.selector.keeps_address(
            sampled_space, self.sample.ip
        ):
            self.spaces.freeze()
            entry: I64 = self.pending.add()
            self.put(entry, position, deferred_position, event, task, space, time, period)
        return 0

    def count_sample(self, event: I32, period: U64) -> I32:
        self.sample_counts.items[event] += 1
        self.period_sums.items[event] = (self.period_sums.items[event] + period) & ALL_BITS
        return 0

    def put(
        self,
        entry: I64,
        position: I64,
        deferred: I64,
        event: I32,
        task: I32,
        space: I32,
        time: U64,
        period: U64,
    ) -> I32:
        self.pending.positions.items[entry] = position
        self.pending.deferred_positions.items[entry] = deferred
        self.pending.events.items[entry] = event
        self.pending.threads.items[entry] = self.tasks.current_threads.items[task]
        self.pending.spaces.items[entry] = space
        self.pending.kernel_spaces.items[entry] = self.kernel_space
        self.pending.times.items[entry] = time
        self.pending.periods.items[entry] = period
        return 0

    def copy_of(self, position: I64) -> bytes:
        return bytes(self.arena.memory[position : position + u16_at(self.data, position + 6)])

    def _take_held(self, held: HeldSample) -> None:
        position: I64 = self.arena.copy_in(held.record)
        deferred_position: I64 = self.arena.copy_in(held.deferred) if held.deferred else 0
        self.sample.read_head(position)
        self.sample.read_rest()
        if not held.kind:
            self.add_sample(position, deferred_position)
        elif not held.is_complete and self.is_deferred():
            self.defer(held)
        else:
            task: I32 = self.tasks.find(self.sample.pid, self.sample.tid)
            space: I32 = self.execs.take_sample(self.sample, task, deferred_position)
            self.blame.rewrite(self.sample, deferred_position, space, held.kind)
            if self.waits.quantum:
                self.waits.cut(held)
                self.blame.set_time(self.sample, held.start)
            event: I32 = self.waits.waiting_event
            self.add_pending(position, deferred_position, event, held.end, held.end - held.start)

    def take_known(self, position: I64) -> bool:
        """Whether the mapping there was one that needs no parsing."""
        self.sample.read_sample_id(position)
        if self.sample.time >= self.next_code_load:
            return False
        return self.known.take(self.data, position, self.sample.time, self.machine.maps_data)

    def apply(self, record: Record) -> None:
        sample_id, body = record.sample_id, record.body
        if record.type in MACHINE_RECORDS:
            self.machine.load_code_until(sample_id.time)
            self.machine.apply(record)
            self.kernel_space = self.machine.kernel.space
            self.next_code_load = self.machine.next_code_load
        elif record.type in LOSS_RECORDS:
            self.losses.add(record)
            if record.type == RecordType.LOST:
                self.machine.doubt_mappings(record)
        elif isinstance(body, DeferredChain):
            held: HeldSample
            for held in self.deferred.pop((sample_id.tid, body.cookie), []):
                held.deferred, held.is_complete = record.data, True
                self.due.append(held)
        if self.has_waits:
            self.waits.take_record(record)

    def deliver(self, position: I64, following: I64) -> I32:
        """For a record that has been applied, and that precedes this sample."""
        owner: SampleDecoder = self.parser.owner_of(position)
        task: I32 = self.tasks.find(owner.pid, owner.tid)
        return self.copier.add(position, self.tasks.current_threads.items[task], following)

    def learn_events(self) -> None:
        for event in self.recording.events[self.traits.count :]:
            attr = event.attr
            self.sample_counts.append(0)
            self.period_sums.append(0)
            self.default_periods.append(attr.sample_period)
            counts: I32 = HAS_COUNTS | (COUNTS_PER_THREAD if AttrFlag.INHERIT in attr.flags else 0)
            self.traits.append(
                (counts if SampleType.READ in attr.sample_type else 0)
                | (DEFERS if AttrFlag.DEFER_CALLCHAIN in attr.flags else 0)
            )
