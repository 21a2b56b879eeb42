"""Feeds a sink on any thread, while the main thread replays the next run."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.borrowed import borrowed, size_of_list
    from reperf.base.jobs import Job
    from reperf.base.types import I32, I64
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.sinks.sink import Sink


class Feeding(Job):
    def __init__(self, sink: Sink, batches: list[SampleBatch]) -> None:
        Job.__init__(self)
        self.sink = sink
        self.batches = batches

    def run(self) -> I32:
        index: I64
        for index in range(size_of_list(self.batches)):
            self.sink.add_without_gil(cython.cast(SampleBatch, borrowed(self.batches, index)))
        return 0
