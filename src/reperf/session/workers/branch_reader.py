"""Turns a sample's branch stack into edges for one worker, without changing the shared table."""

from __future__ import annotations

import cython

from reperf.perfdata.fields import branch_flags

if not cython.compiled:
    from reperf.base.interner import GOLDEN_RATIO
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.perfdata.samples import SampleDecoder
    from reperf.profile.edges import EdgeTable, with_placement
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.session.workers.locator import BIAS, EITHER_SIDE, FrameLocator

TYPE_BITS = 0xF << branch_flags.TYPE_SHIFT | 0xF << branch_flags.EXTENDED_TYPE_SHIFT
PREDICTED = branch_flags.PREDICTED
BEFORE_GAP = branch_flags.BEFORE_GAP
CACHE_BITS = 15
EMPTY = ALL_BITS  # in place of a slot's tag


def move_field(word: U64, start: I32, width: I32) -> U64:
    return ((word >> (64 - start - width)) & ((1 << width) - 1)) << start


def little_endian_flags(word: U64) -> U64:
    """A big-endian machine lays a branch's bit fields out from the top of the word."""
    flags: U64 = move_field(word, 4, 16) | move_field(word, 20, 4) | move_field(word, 24, 2)
    flags |= move_field(word, 26, 4) | move_field(word, 30, 3)
    bit: I32
    for bit in range(4):
        flags |= move_field(word, bit, 1)
    return flags


class BranchReader:
    def __init__(self, locator: FrameLocator, edges: EdgeTable) -> None:
        self.locator = locator
        self.edges = edges
        self.entries = WordList()  # three words each: source, target and flags
        # A slot is four words: source, target, tag (the space above the kind) and edge.
        self.cache = WordList()
        self.free_slots = 0  # how many more may be filled; the rest keep searches short
        self.local_id_slots = IntList()
        self.kernel_space = -1
        self.want(False, None)

    def begin(self) -> I32:
        """Starts on another batch, in which the local ids of the last mean nothing."""
        index: I64
        for index in range(self.local_id_slots.count):
            self.cache.items[self.local_id_slots.items[index] + 2] = EMPTY
        self.local_id_slots.count = 0
        return 0

    def want(self, details: cython.bint, kept_objects: IntList | None) -> None:
        """`kept_objects` says for each object whether its own branches are kept. None keeps all."""
        self.wants_details = details
        self.kept_objects = kept_objects

    def add(self, batch: SampleBatch, sample: SampleDecoder, space: I32) -> I32:
        index: I64
        count: I64 = sample.branch_count
        if not count:
            return 0
        sample.data.copy_words(sample.branches_at, 3 * count, self.entries)
        if sample.data.big_endian:
            for index in range(2, 3 * count, 3):
                self.entries.items[index] = little_endian_flags(self.entries.items[index])
        if self.wants_details or self.kept_objects is not None:
            count = self.sift(batch, sample, space)
        if self.free_slots < count or self.kernel_space != self.locator.kernel_space:
            self.kernel_space = self.locator.kernel_space
            self.cache.count = self.local_id_slots.count = 0
            self.cache.resize(4 << CACHE_BITS, EMPTY)
            self.free_slots = 1 << (CACHE_BITS - 1)  # a record holds far fewer branches
        first: I64 = batch.branch_edges.count
        batch.branch_edges.reserve(first + count)
        batch.branch_flags.reserve(first + count)
        batch.branch_edges.count = batch.branch_flags.count = first + count
        return self.add_edges(batch, space, first, count)

    @cython.boundscheck(False)  # `add` has made room for `count`, and slots are masked
    def add_edges(self, batch: SampleBatch, space: I32, first: I64, count: I64) -> I32:
        index: I64
        for index in range(count):
            source: U64 = self.entries.items[3 * index]
            target: U64 = self.entries.items[3 * index + 1]
            word: U64 = self.entries.items[3 * index + 2]
            kind: U64 = word & TYPE_BITS | (word | word << 1) & PREDICTED
            tag: U64 = cython.cast(U64, space) << 32 | kind
            key: U64 = source + (target << 20) + tag
            slot: I64 = 4 * ((key * GOLDEN_RATIO & ALL_BITS) >> (64 - CACHE_BITS))
            while not (
                self.cache.items[slot] == source
                and self.cache.items[slot + 1] == target
                and self.cache.items[slot + 2] == tag
            ):
                if self.cache.items[slot + 2] == EMPTY:
                    edge: I32 = self.look_up(batch, space, source, target, kind)
                    self.remember(slot, source, target, tag, edge)
                else:
                    slot = (slot + 4) & ((4 << CACHE_BITS) - 1)
            batch.branch_edges.items[first + index] = (
                cython.cast(I64, self.cache.items[slot + 3]) - BIAS
            )
            batch.branch_flags.items[first + index] = word
        return 0

    def remember(self, slot: I64, source: U64, target: U64, tag: U64, edge: I32) -> I32:
        self.cache.items[slot] = source
        self.cache.items[slot + 1] = target
        self.cache.items[slot + 2] = tag
        self.cache.items[slot + 3] = edge + BIAS
        self.free_slots -= 1
        if edge < 0:
            self.local_id_slots.append(slot)
        return 0

    def look_up(self, batch: SampleBatch, space: I32, source: U64, target: U64, kind: U64) -> I32:
        """The edge; or, for one that is new, a negative local id that `renumber` replaces."""
        source_frame: I32 = self.locator.locate(batch, space, source, EITHER_SIDE)
        target_frame: I32 = self.locator.locate(batch, space, target, EITHER_SIDE)
        kind = with_placement(kind, source, target)
        edge: I32 = self.edges.find(source_frame, target_frame, kind)
        if edge >= 0:
            return edge
        return -1 - batch.new_edges.intern(source_frame, target_frame, kind, source, target)

    def sift(self, batch: SampleBatch, sample: SampleDecoder, space: I32) -> I64:
        """Drops the entries that the filter does not keep, and adds the details of the rest.

        Returns how many are left.
        """
        index: I64
        kept: I64 = 0
        gap: U64 = 0
        counters_at: I64 = sample.branch_counters_at
        for index in range(sample.branch_count):
            source: U64 = self.entries.items[3 * index]
            target: U64 = self.entries.items[3 * index + 1]
            if not (self.keeps(space, source) and self.keeps(space, target)):
                gap = BEFORE_GAP
                continue
            self.entries.items[3 * kept] = source
            self.entries.items[3 * kept + 1] = target
            self.entries.items[3 * kept + 2] = self.entries.items[3 * index + 2] | gap
            kept += 1
            gap = 0
            if self.wants_details:
                batch.sources.append(source)
                batch.targets.append(target)
                batch.branch_counters.append(
                    sample.data.u64_at(counters_at + 8 * index) if counters_at else 0
                )
        return kept

    def keeps(self, space: I32, address: U64) -> bool:
        return (
            self.kept_objects is None
            or self.kept_objects.items[self.locator.object_at(space, address)] != 0
        )
