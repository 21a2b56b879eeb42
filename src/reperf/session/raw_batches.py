"""The short way from records in time order to batches, for sinks that need no frames.

A trace has a hundred times the samples of a profile, and most of a worker's time would go on
finding their code. These batches have only events, threads, CPUs, times and raw data.
They hold a copy of that, so another thread can make the next ones while the sinks read.

SWITCH records are as many as the samples. If they are asked for, each switch in is an entry of the
event -1, and no side record.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import cycle

import cython

from reperf.errors import CorruptInput
from reperf.parallel import run_ahead, thread_count
from reperf.perfdata.constants import Misc
from reperf.perfdata.reader import Recording

if not cython.compiled:
    from reperf.base.cursor import Cursor, to_signed, u16_at, u32_at, u64_at
    from reperf.base.lists import IntList, WordList, filled_ints, filled_words
    from reperf.base.types import I32, I64, U64
    from reperf.perfdata.layouts import CPU_WORD, HEAD_END, HEAD_STRIDE, TID_WORD, TIME_WORD
    from reperf.perfdata.samples import CALLCHAIN, MAX_CPU, RAW, SampleDecoder
    from reperf.perfdata.stream.arena import SLOT_BITS, SLOT_SIZE
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.session.replay import SAMPLE, SWITCH, Replay

SWITCH_OUT = int(Misc.SWITCH_OUT)
BATCH_SIZE = 8192
RAW_ROOM, MAX_RAW_SIZE = 1 << 19, 1 << 16
AHEAD = 12  # batches: enough for the sink to go on while the next window is scanned and sorted
REMEMBERED = 1024  # ids of events, and of threads; a power of two


class RawBatches:
    """No event may read counters, which would lie before its raw data."""

    def __init__(self, recording: Recording, replay: Replay, events: Collection[int]) -> None:
        """The samples of other events are only counted."""
        self.wanted = IntList([event in events for event in range(max(events) + 1)])
        self.recording = recording
        self.replay = replay
        self.arena = recording.arena
        self.data = self.arena.data
        self.layouts = recording.layouts
        # The last id that had each slot, and what it stands for; -1 for none.
        self.event_ids, self.id_events = filled_words(REMEMBERED, 0), filled_ints(REMEMBERED, -1)
        self.thread_ids, self.id_threads = filled_words(REMEMBERED, 0), filled_ints(REMEMBERED, -1)

    def __iter__(self) -> Iterator[SampleBatch]:
        # Interpreted threads take turns, and the reader of a live stream may never return.
        if cython.compiled and thread_count() > 1 and not self.recording.is_live:
            return run_ahead(self._batches(AHEAD + 2), AHEAD)
        return self._batches(1)

    def _batches(self, count: int) -> Iterator[SampleBatch]:
        """A batch stays whole while `count - 1` later ones are made."""
        batches = cycle(self._new_batch() for _ in range(count))
        for window in self.recording.windows():
            start = 0
            while start < len(window):
                self.batch = next(batches)
                start = self._fill(window, start)
                yield self.batch

    def _new_batch(self) -> SampleBatch:
        storage = bytearray(RAW_ROOM + MAX_RAW_SIZE)
        batch: SampleBatch = SampleBatch(Cursor(storage, self.data.origin, self.data.big_endian))
        batch.reset(BATCH_SIZE)
        return batch

    def is_full(self) -> bool:
        return self.batch.count >= BATCH_SIZE or self.raw_used > RAW_ROOM

    def _fill(self, window: WordList, start: I64) -> int:
        """Returns where in `window` it stopped."""
        self.replay.learn_events()
        self.raw = cython.cast(bytearray, self.batch.data.source)
        self.batch.count = self.raw_used = self.arena.scratch_used = 0
        while not self.arena.scratch_is_low():
            with cython.nogil:
                start = self.add_samples(window, start)
            if start == window.count or self.is_full():
                break
            position: I64 = self.arena.claim(window.items[start])
            start += 1
            kind: I32 = u32_at(self.data, position)
            if kind == SAMPLE:
                self.add_sample(position)
            elif kind != SWITCH:
                self._take_record(position, kind)
            elif self.replay.is_delivered.items[kind]:
                self.add_switch(position)
        self.batch.side_records = self.replay.copier.take()
        return start

    def add_switch(self, position: I64) -> I32:
        if u16_at(self.data, position + 4) & SWITCH_OUT:
            return 0
        record: SampleDecoder = self.replay.sample
        record.read_sample_id(position)
        index: I64 = self.batch.count
        self.batch.count += 1
        self.batch.events.items[index] = -1
        self.batch.threads.items[index] = self.find_thread(record.pid, record.tid)
        self.batch.times.items[index] = record.time
        self.batch.cpus.items[index] = record.cpu
        return 0

    def _take_record(self, position: I64, kind: I32) -> None:
        if self.replay.is_applied.items[kind]:
            self.replay.apply(self.replay.parser.record_at(position))
            self.id_threads.count = 0  # the record may have renamed a thread, or reused its id
            self.id_threads.resize(REMEMBERED, -1)
        if self.replay.is_delivered.items[kind]:
            self.replay.deliver(position, self.batch.count)

    def add_samples(self, window: WordList, start: I64) -> I64:
        """Stops at any other record, and at one that is no longer in memory."""
        index: I64
        for index in range(start, window.count):
            if self.is_full():
                return index
            self.prefetch(window.items[min(index + 24, window.count - 1)])
            chunk: I64 = window.items[index] >> SLOT_BITS
            slot: I64 = self.arena.slots.items[chunk]
            position: I64 = slot * SLOT_SIZE + (window.items[index] & (SLOT_SIZE - 1))
            if slot < 0 or cython.cast(I32, u32_at(self.data, position)) != SAMPLE:
                return index
            self.arena.waiting.items[chunk] -= 1
            self.add_sample(position)
        return window.count

    @cython.boundscheck(False)  # nothing is read at the address
    def prefetch(self, place: U64) -> I32:
        """As the arena's, without the cost of two calls into other modules."""
        slot: I64 = self.arena.slots.items[place >> SLOT_BITS]
        at: I64 = max(slot, 0) * SLOT_SIZE + (place & (SLOT_SIZE - 1))
        if cython.compiled:
            prefetch_line(cython.address(self.data.data[at]))  # noqa: F821
            prefetch_line(cython.address(self.data.data[at + 64]))  # noqa: F821
        return 0

    @cython.boundscheck(False)  # the tests cover the batch, the lists by event, and the copy
    def add_sample(self, position: I64) -> I32:
        """The scan has seen that its fixed fields are whole."""
        event: I32 = self.event_at(position)
        if not 0 <= event < self.replay.sample_counts.count or self.is_full():
            return 0
        self.replay.sample_counts.items[event] += 1
        if event >= self.wanted.count or not self.wanted.items[event]:
            return 0
        heads: I64 = event * HEAD_STRIDE
        index: I64 = self.batch.count
        self.batch.count += 1
        self.batch.events.items[index] = event
        offset: I64 = self.layouts.heads.items[heads + TID_WORD]
        self.batch.threads.items[index] = (
            self.thread_at(position + offset) if offset else self.find_thread(-1, -1)
        )
        offset = self.layouts.heads.items[heads + TIME_WORD]
        self.batch.times.items[index] = u64_at(self.data, position + offset) if offset else 0
        offset = self.layouts.heads.items[heads + CPU_WORD]
        cpu: I64 = u32_at(self.data, position + offset) if offset else MAX_CPU
        self.batch.cpus.items[index] = cpu if cpu < MAX_CPU else -1

        fields: U64 = self.layouts.sample_types.items[event]
        at: I64 = position + self.layouts.heads.items[heads + HEAD_END]
        size: I64 = 0
        if fields & RAW:
            end: I64 = position + u16_at(self.data, position + 6)
            if fields & CALLCHAIN:
                length: U64 = u64_at(self.data, at)
                at += 8 + 8 * (length if length < 0xFFFF else 0xFFFF)
            size = u32_at(self.data, at) if at + 4 <= end else 0
            if at + 4 + size > min(end, len(self.data.data)):
                self.refuse()
            if cython.compiled:
                source = cython.address(self.data.data[at + 4])
                memcpy(cython.address(self.raw[self.raw_used]), source, size)  # noqa: F821
            else:
                self.raw[self.raw_used : self.raw_used + size] = self.data.data[
                    at + 4 : at + 4 + size
                ]
        self.batch.raw_positions.items[index] = self.raw_used
        self.raw_used += size
        self.batch.raw_sizes.items[index] = size
        return 0

    @cython.boundscheck(False)  # a slot is masked to the size of its lists
    def event_at(self, position: I64) -> I32:
        if self.layouts.sample_types.count == 1 or not self.layouts.id_word:
            return 0
        event_id: U64 = u64_at(self.data, position + 8 * self.layouts.id_word)
        slot: I64 = event_id & (REMEMBERED - 1)
        if self.event_ids.items[slot] != event_id or self.id_events.items[slot] < 0:
            self.event_ids.items[slot] = event_id
            self.id_events.items[slot] = self.layouts.event_of(event_id)
        return self.id_events.items[slot]

    @cython.boundscheck(False)  # the same
    def thread_at(self, at: I64) -> I32:
        ids: U64 = u64_at(self.data, at)
        slot: I64 = u32_at(self.data, at + 4) & (REMEMBERED - 1)
        if self.thread_ids.items[slot] != ids or self.id_threads.items[slot] < 0:
            pid: I32 = to_signed(u32_at(self.data, at), 4)
            thread: I32 = self.find_thread(pid, to_signed(u32_at(self.data, at + 4), 4))
            self.thread_ids.items[slot] = ids
            self.id_threads.items[slot] = thread
        return self.id_threads.items[slot]

    def find_thread(self, pid: I32, tid: I32) -> I32:
        with cython.gil:
            task: I32 = self.replay.tasks.find(pid, tid)
            return self.replay.tasks.current_threads.items[task]

    def refuse(self) -> I32:
        with cython.gil:
            raise CorruptInput(f"{self.data.origin}: a sample's fields run past its record")
