"""Decides which chunks of a file are unwound as they are read."""

import sys

from reperf.perfdata.constants import AttrFlag, RecordType, SampleType
from reperf.perfdata.reader import Recording
from reperf.perfdata.samples import SampleDecoder
from reperf.perfdata.stream.arena import CHUNKS_IN_A_RUN
from reperf.perfdata.stream.chunk_read import ChunkRead
from reperf.perfdata.stream.sources import FileSource
from reperf.session.early.likely_spaces import LikelySpaces
from reperf.session.early.unwinding_read import UnwindingRead
from reperf.session.workers.pending import PendingSamples
from reperf.session.workers.workers import Workers


class EarlyUnwinding:
    def __init__(self, recording: Recording, source: FileSource, workers: Workers) -> None:
        self._source = source
        self._arena = recording.arena
        self._type_counts = recording.queue.type_counts
        self._workers = workers
        self._sample = SampleDecoder(recording.arena.data, recording.layouts)
        self._likely = LikelySpaces()
        source.new_read = self._new_read

    def learn(self, pending: PendingSamples) -> None:
        """From a run that has just been replayed."""
        if pending:
            self._likely = self._likely.after(pending, self._sample)

    def end(self) -> None:
        self._source.new_read = self._source.plain_read

    def _new_read(self, offset: int, size: int, position: int) -> ChunkRead:
        # When the slots run out the newest chunks are dropped, and only the file's own bytes can be
        # read again.
        is_crowded = not self._arena.has_room(2 * CHUNKS_IN_A_RUN)
        # `perf inject` may give a file's id just before the first sample that needs it.
        gives_ids_late = self._type_counts[RecordType.BUILD_ID] > 0
        if not self._likely.guesses or is_crowded or gives_ids_late:
            return self._source.plain_read(offset, size, position)
        return UnwindingRead(self._source.file, self._workers, self._likely, offset, size, position)


def plan_early_unwinding(recording: Recording, workers: Workers) -> EarlyUnwinding | None:
    """None unless each stack follows from its own record, and that can be read again."""
    source = recording.plain_file
    has_other_accounts = any(
        SampleType.BRANCH_STACK in event.attr.sample_type
        or AttrFlag.DEFER_CALLCHAIN in event.attr.flags
        for event in recording.events
    )
    if source is None or has_other_accounts or recording.big_endian != (sys.byteorder == "big"):
        return None
    return EarlyUnwinding(recording, source, workers)
