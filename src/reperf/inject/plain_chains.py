"""Rewrites samples so that a plain callchain takes the place of their registers and stack copy."""

from __future__ import annotations

import cython

from reperf.session.session import Session
from reperf.unwind.outcome import FrameFlag

if not cython.compiled:
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64
    from reperf.inject.chain_writer import ChainWriter
    from reperf.perfdata.samples import SampleDecoder
    from reperf.profile.frames import FrameTable
    from reperf.profile.sinks.batch import SampleBatch

NOT_UNWOUND = int(FrameFlag.KERNEL | FrameFlag.GUEST)
SEARCHED = int(FrameFlag.SEARCHED)


class ChainConverter:
    def __init__(self, session: Session) -> None:
        self.frames: FrameTable = session.frames
        self.converts = IntList([event.has_stack_copies for event in session.events])
        self.sample = SampleDecoder(session.recording.arena.data, session.recording.layouts)
        self.writer = ChainWriter(self.sample)

    def record(self, batch: SampleBatch, sample: I64) -> bytes:
        if not self.converts.items[batch.events.items[sample]]:
            return batch.record(sample)
        self.sample.read_head(batch.positions.items[sample])
        self.sample.read_rest()
        self.writer.begin()
        self.writer.add_recorded(False)
        searched: I32 = batch.stack_flags.items[sample] & SEARCHED  # no frame carries it
        entry: I64
        for entry in range(batch.stack_starts.items[sample], batch.stack_starts.items[sample + 1]):
            flags: I32 = self.frames.flags_of(batch.frames.items[entry])
            if not flags & NOT_UNWOUND:
                self.writer.add_unwound(batch.addresses.items[entry], flags | searched)
        self.writer.finish(batch.stops.items[sample])
        return self.writer.take()
