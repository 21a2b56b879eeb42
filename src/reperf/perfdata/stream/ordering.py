"""Puts the kernel's records in time order.

Each CPU's buffer is in order, and in each round the recorder empties them all. So a record is safe
to release if it is no later than the newest one seen before the previous round.
"""

from __future__ import annotations

import cython

from reperf.perfdata.constants import Misc, RecordType
from reperf.perfdata.fields import waits
from reperf.perfdata.stream import gaps

if not cython.compiled:
    from reperf.base.cursor import u16_at, u32_at, u64_at
    from reperf.base.lists import IntList, WordList, filled_words
    from reperf.base.sorting import sorted_order
    from reperf.base.types import I32, I64, U32, U64
    from reperf.perfdata.layouts import CPU_WORD, HEAD_END, TIME_WORD, SampleLayouts
    from reperf.perfdata.samples import SampleDecoder
    from reperf.perfdata.stream.arena import SLOT_BITS, SLOT_SIZE, Arena

SAMPLE = int(RecordType.SAMPLE)
LOST, LOST_SAMPLES = int(RecordType.LOST), int(RecordType.LOST_SAMPLES)
RINGS, NO_RING = gaps.RINGS, gaps.NO_RING
SWITCH, SWITCH_CPU_WIDE = int(RecordType.SWITCH), int(RecordType.SWITCH_CPU_WIDE)
SNAPSHOT_BITS, LOST_SIDE_BAND = waits.SNAPSHOT_BITS, int(Misc.LOST_SIDE_BAND)
FIRST_TOOL_TYPE = int(RecordType.ATTR)
FINISHED_ROUND = int(RecordType.FINISHED_ROUND)
COUNTED_TYPES = 256  # higher ones count as type 0
NO_TIME = 0xFFFF_FFFF_FFFF_FFFF
KNOWN_IDS = 1024  # a power of two
ID, TIME_OFFSET, HEAD_SIZE, RING, KNOWN_WORDS = range(5)
SMALL_RECORD = 512
READ_AHEAD = 4096


class RecordQueue:
    def __init__(self, arena: Arena, layouts: SampleLayouts) -> None:
        self.arena = arena
        self.data = arena.data
        self.layouts = layouts
        self.decoder = SampleDecoder(arena.data, layouts)
        self.times = WordList()
        self.places = WordList()
        self.due_times = WordList()
        self.due_places = WordList()
        self.ready = WordList()
        self.type_counts = WordList([0] * COUNTED_TYPES)
        self.newest = self.newest_at_round = self.limit = 0
        self.earliest = self.first_switch = NO_TIME
        self.last_switch = 0
        self.trusts_rounds = True
        self.unknown_ids = 0
        self.known = filled_words(KNOWN_IDS * KNOWN_WORDS, 0)
        self.known_events = 0  # a pipe may declare more, and an id then means another
        self.gaps = gaps.Gaps()
        self.last_times, self.round_ends = self.gaps.last_times, self.gaps.round_ends
        self.has_new_losses = False

    def __len__(self) -> int:
        return self.times.count

    def records_seen(self) -> int:
        total: U64 = 0
        kind: I64
        for kind in range(self.type_counts.count):
            total += self.type_counts.items[kind]
        return total

    def scan(self, chunk: I64, position: I64, end: I64) -> I64:
        """Queues the kernel's records. Returns where a partial record or a tool's stops it."""
        if self.known_events != self.layouts.sample_types.count:
            self.known_events = self.layouts.sample_types.count
            self.known = filled_words(KNOWN_IDS * KNOWN_WORDS, 0)
        with cython.nogil:
            stop: I64 = self.scan_records(chunk, position, end)
        return stop

    def scan_records(self, chunk: I64, position: I64, end: I64) -> I64:
        while position + 8 <= end:
            position = self.scan_samples(chunk, position, end)
            if position + 8 > end:
                break
            kind: U32 = u32_at(self.data, position)
            size: I64 = u16_at(self.data, position + 6)
            if size < 8 or position + size > end:
                break
            if kind < FIRST_TOOL_TYPE:
                self.enqueue(chunk, position, kind)
            elif kind != FINISHED_ROUND:
                break
            else:
                self.end_round()
            self.count(kind)
            position += size
        return position

    def scan_samples(self, chunk: I64, start: I64, end: I64) -> I64:
        """Does as `enqueue` for a run of samples whose ids it has met. A trace has millions."""
        position: I64 = start
        first_place: U64 = (chunk << SLOT_BITS) | (start & (SLOT_SIZE - 1))
        count: I64 = self.times.count
        room: I64 = min(len(self.times.items), len(self.places.items))
        id_offset: I64 = 8 * self.layouts.id_word
        cpu_offset: I64 = 0
        if not id_offset and self.layouts.heads.count:
            cpu_offset = self.layouts.heads.items[CPU_WORD]
        earliest: U64 = self.earliest
        newest: U64 = self.newest
        while count < room and position + id_offset + 8 <= end:
            size: I64 = u16_at(self.data, position + 6)
            event_id: U64 = u64_at(self.data, position + id_offset) if id_offset else 0
            slot: I64 = (event_id & (KNOWN_IDS - 1)) * KNOWN_WORDS
            if (
                u32_at(self.data, position) != SAMPLE
                or self.known.items[slot + ID] != event_id
                or not 0 < cython.cast(I64, self.known.items[slot + HEAD_SIZE]) <= size
                or position + size > end
            ):
                break
            time: U64 = u64_at(self.data, position + self.known.items[slot + TIME_OFFSET])
            if time == NO_TIME:
                break
            # Another core may have read the chunk. Large records are mostly of one size.
            ahead: I64 = position + max(16 * size if size > SMALL_RECORD else 0, READ_AHEAD)
            self.data.prefetch(ahead, size if size <= SMALL_RECORD else 65)
            earliest, newest = min(earliest, time), max(newest, time)
            if not u16_at(self.data, position + 4) & SNAPSHOT_BITS:  # those pass no ring
                ring: I64 = cython.cast(I64, self.known.items[slot + RING]) - 1
                if cpu_offset:
                    ring = u32_at(self.data, position + cpu_offset) & (RINGS - 1)
                self.note_time(ring, time)
            self.times.items[count] = time
            self.places.items[count] = first_place + (position - start)
            count += 1
            position += size
        self.earliest, self.newest = earliest, newest
        self.arena.waiting.items[chunk] += count - self.times.count
        self.type_counts.items[SAMPLE] += count - self.times.count
        self.times.count = self.places.count = count
        return position

    def remember(self, position: I64) -> I32:
        """Notes the layout of the sample that was just read, under its id, and its time."""
        time_offset: I64 = self.decoder.head_offset(TIME_WORD)
        head_size: I64 = self.decoder.head_offset(HEAD_END)
        id_offset: I64 = 8 * self.layouts.id_word
        if time_offset and self.layouts.has_sample_ids and id_offset < head_size:
            event_id: U64 = u64_at(self.data, position + id_offset) if id_offset else 0
            slot: I64 = (event_id & (KNOWN_IDS - 1)) * KNOWN_WORDS
            self.known.items[slot + ID] = event_id
            self.known.items[slot + TIME_OFFSET] = time_offset
            self.known.items[slot + HEAD_SIZE] = head_size
            self.known.items[slot + RING] = self.ring_of(event_id, -1) + 1
            if not u16_at(self.data, position + 4) & SNAPSHOT_BITS:
                self.decoder.read_head(position)
                self.note_time(self.ring_of(event_id, self.decoder.cpu), self.decoder.time)
        return 0

    def end_round(self) -> I32:
        self.close_gaps()
        if self.trusts_rounds:
            self.limit = self.newest_at_round
            self.newest_at_round = self.newest
            self.round_ends.append(self.newest)
        return 0

    def enqueue(self, chunk: I64, position: I64, kind: U32) -> I32:
        if kind != SAMPLE:
            self.decoder.read_sample_id(position)
        elif self.decoder.read_time(position) < 0:
            self.unknown_ids += 1
            return 0
        else:
            self.remember(position)
        # If mappings carry no times, keep the file's order, or they would all sort first.
        time: U64 = self.decoder.time if self.layouts.has_sample_ids else 0
        if time == NO_TIME:
            time = 0
        if kind in (SWITCH, SWITCH_CPU_WIDE):
            self.first_switch = min(self.first_switch, time)
            self.last_switch = max(self.last_switch, time)
        if kind in (SWITCH, SWITCH_CPU_WIDE, LOST, LOST_SAMPLES):
            self.note_side_record(position, kind, time)
        self.newest = max(self.newest, time)
        self.earliest = min(self.earliest, time)
        self.times.append(time)
        self.places.append(self.arena.hold(chunk, position))
        return 0

    def ring_of(self, event_id: U64, cpu: I64) -> I64:
        """Records that have no id are all of one event, which has a ring for each CPU."""
        ring: I64 = cpu
        if self.layouts.id_word:
            ring = self.layouts.ring_of(event_id)
        return ring & (RINGS - 1) if ring >= 0 else NO_RING

    def note_time(self, ring: I64, time: U64) -> I32:
        slot: I64 = 2 * (ring if ring >= 0 else RINGS)
        self.last_times.items[slot] = self.last_times.items[slot + 1]
        self.last_times.items[slot + 1] = time
        return 0

    def note_side_record(self, position: I64, kind: U32, time: U64) -> I32:
        """For a switch or a loss, whose sample id the decoder has just read."""
        id_at: I64 = self.decoder.end - 8 * self.layouts.id_word_from_end
        event_id: U64 = u64_at(self.data, id_at) if position < id_at < self.decoder.end else 0
        if kind == LOST:
            if time and not u16_at(self.data, position + 4) & LOST_SIDE_BAND:
                self.add_loss(position, time)
        elif kind != LOST_SAMPLES:
            self.note_time(self.ring_of(event_id, self.decoder.cpu), time)
        elif not time and position + 16 <= self.decoder.end:  # a total names no CPU
            with cython.gil:
                self.gaps.add_total(self.ring_of(event_id, -1), u64_at(self.data, position + 8))
        return 0

    def add_loss(self, position: I64, time: U64) -> I32:
        ring: I64 = self.ring_of(u64_at(self.data, position + 8), self.decoder.cpu)
        count: U64 = u64_at(self.data, position + 16)
        with cython.gil:
            if count:
                self.gaps.add_told(ring, count, time, self.decoder.cpu)
            else:
                self.has_new_losses = True
                self.gaps.add_untold(time)
        return 0

    def close_gaps(self) -> I32:
        if self.has_new_losses:
            self.has_new_losses = False
            with cython.gil:
                self.gaps.end_round(self.newest)
        return 0

    def count(self, kind: U32) -> I32:
        self.type_counts.items[kind if kind < COUNTED_TYPES else 0] += 1
        return 0

    def discard_ready(self) -> None:
        """In place of claiming them, so that the arena can use their memory again."""
        index: I64
        for index in range(self.ready.count):
            self.arena.waiting.items[self.ready.items[index] >> SLOT_BITS] -= 1

    def release(self, everything: cython.bint) -> bool:
        """Fills `ready` with the places of the records safe to release. True if there are any."""
        self.ready.count = 0
        if everything:
            self.close_gaps()
        self.gaps.hand_out(self.limit)
        limit: U64 = NO_TIME if everything else self.limit
        if self.earliest > limit:
            return False
        # Those that must wait stay as they came, so that each is sorted only once.
        self.due_times.reserve(self.times.count)
        self.due_places.reserve(self.times.count)
        due: I64 = 0
        earliest: U64 = NO_TIME
        index: I64
        for index in range(self.times.count):
            time: U64 = self.times.items[index]
            if time <= limit:
                self.due_times.items[due] = time
                self.due_places.items[due] = self.places.items[index]
                due += 1
            else:
                self.times.items[index - due] = time
                self.places.items[index - due] = self.places.items[index]
                earliest = min(earliest, time)
        self.times.count = self.places.count = self.times.count - due
        self.earliest = earliest
        self.due_times.count = due
        order: IntList = sorted_order(self.due_times)
        self.ready.reserve(due)
        self.ready.count = due
        for index in range(due):
            self.ready.items[index] = self.due_places.items[order.items[index]]
        return due > 0
