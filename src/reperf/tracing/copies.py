"""A tracepoint that several events record gives a sample for each, if its filter passes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import cython

from reperf.perfdata.events import Event

if not cython.compiled:
    from reperf.base.interner import GOLDEN_RATIO
    from reperf.base.lists import WordList
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.profile.sinks.batch import SampleBatch


class Copies:
    """Those of one hit follow each other in their thread, and have the same fields."""

    def __init__(self, events: Sequence[Event], taken: Sequence[int]) -> None:
        """Only the events that are `taken` count."""
        totals = Counter([events[each].attr.config for each in taken])
        seen: Counter[int] = Counter()
        self.bits = WordList([0] * len(events))  # tell the events of one tracepoint apart
        for each in taken:
            tracepoint = events[each].attr.config
            if totals[tracepoint] > 1:
                self.bits[each] = 1 << (seen[tracepoint] % 64)
                seen[tracepoint] += 1
        # By thread: a hash of its last hit's fields, and the events that have given that hit.
        self.hits, self.givers = WordList(), WordList()

    def is_copy(self, batch: SampleBatch, sample: I64) -> cython.bint:
        event: I32 = batch.events.items[sample]
        if not 0 <= event < self.bits.count or not self.bits.items[event]:
            return False
        thread: I32 = batch.threads.items[sample]
        if thread >= self.hits.count:
            self.hits.resize(thread + 1, 0)
            self.givers.resize(thread + 1, 0)
        hit: U64 = self.hash_of(batch, sample)
        givers: U64 = self.givers.items[thread]
        is_known: cython.bint = (
            hit == self.hits.items[thread] and not givers & self.bits.items[event]
        )
        self.hits.items[thread] = hit
        self.givers.items[thread] = (givers if is_known else 0) | self.bits.items[event]
        return is_known

    def hash_of(self, batch: SampleBatch, sample: I64) -> U64:
        """The fields start with the tracepoint's number."""
        start: I64 = batch.raw_positions.items[sample]
        mixed: U64 = 1
        index: I64
        for index in range(batch.raw_sizes.items[sample] // 4):
            mixed = ((mixed ^ batch.data.u32_at(start + 4 * index)) * GOLDEN_RATIO) & ALL_BITS
        return mixed
