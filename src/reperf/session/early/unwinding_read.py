"""Reads a chunk a piece at a time, and shortens each piece's samples before it reads the next."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.cursor import u16_at, u32_at
    from reperf.base.types import I32, I64, U32, U64
    from reperf.perfdata.stream.chunk_read import ArenaFile, ChunkRead
    from reperf.perfdata.stream.ordering import FINISHED_ROUND, FIRST_TOOL_TYPE, SAMPLE
    from reperf.session.early.likely_spaces import NO_GUESS, LikelySpaces
    from reperf.session.early.short_samples import ShortSamples
    from reperf.session.workers.worker import Worker
    from reperf.session.workers.workers import Workers

PIECE_SIZE = 192 << 10  # three of the largest records; it stays in a core's own cache
SMALLEST_SAMPLE = 1024  # that is worth shortening


class UnwindingRead(ChunkRead):
    def __init__(
        self,
        file: ArenaFile,
        workers: Workers,
        spaces: LikelySpaces,
        offset: I64,
        size: I64,
        position: I64,
    ) -> None:
        ChunkRead.__init__(self, file, offset, size, position)
        self.workers = workers
        self.spaces = spaces
        self.taken = 0  # how many bytes of the file have been read
        self.end = position  # of those in the arena
        self.is_stopped = False  # at bytes that it cannot frame

    def run(self) -> I32:
        return self.read_with(
            cython.cast(Worker, self.workers.of(self.thread)).stacks.short_samples
        )

    def read_with(self, samples: ShortSamples) -> I32:
        self.read_more(PIECE_SIZE)
        start: I64 = self.first_sample(samples)
        self.verbatim = start - self.position
        self.is_stopped = start == self.end
        while not self.is_stopped:
            start = self.shorten_from(samples, start)
            if not self.read_more(PIECE_SIZE):
                break
        self.read_more(self.size)
        self.filled = self.end - self.position
        return 0

    def read_more(self, most: I64) -> cython.bint:
        """False if the chunk had no more."""
        size: I64 = min(most, self.size - self.taken)
        if size:
            self.file.read(self.offset + self.taken, size, self.end)
        self.taken += size
        self.end += size
        return size > 0

    def first_sample(self, samples: ShortSamples) -> I64:
        """Where one seems to start, or else the end. The framer finds out if that is so.

        The unused part of a stack copy holds what the ring buffer held before. So of two samples
        that overlap, the newer is the real one.
        """
        found: I64 = self.end
        newest: U64 = 0
        limit: I64 = self.end - 8
        position: I64 = self.position
        while position < limit:
            if self.is_sample(samples, position):
                if found == self.end:
                    limit = position + u16_at(samples.data, position + 6)
                if found == self.end or samples.sample.time > newest:
                    found, newest = position, samples.sample.time
            position += 8
        return found

    def is_sample(self, samples: ShortSamples, position: I64) -> cython.bint:
        """Whether a large one seems to lie there, with a header after it. It reads its head."""
        if u32_at(samples.data, position) != SAMPLE:
            return False
        size: I64 = u16_at(samples.data, position + 6)
        return (
            size >= SMALLEST_SAMPLE
            and position + size + 8 <= self.end
            and 0 < u32_at(samples.data, position + size) <= FINISHED_ROUND
            and samples.sample.read_head(position) >= 0
        )

    def shorten_from(self, samples: ShortSamples, start: I64) -> I64:
        """Closes up the whole records from there on. Returns where the bytes after them now lie."""
        position: I64 = start
        samples.writer.position = start
        while position + 8 <= self.end:
            kind: U32 = u32_at(samples.data, position)
            size: I64 = u16_at(samples.data, position + 6)
            # A tool's record may be followed by bytes that its size leaves out.
            self.is_stopped = size < 8 or (kind >= FIRST_TOOL_TYPE and kind != FINISHED_ROUND)
            if self.is_stopped or position + size > self.end:
                break
            if kind != SAMPLE or size < SMALLEST_SAMPLE or not self.shorten(samples, position):
                samples.writer.move(position, size)
            position += size
        rest: I64 = samples.writer.position
        samples.writer.move(position, self.end - position)
        self.end = samples.writer.position
        return rest

    def shorten(self, samples: ShortSamples, position: I64) -> cython.bint:
        if samples.sample.read_head(position) < 0:
            return False
        space: I32 = self.spaces.space_of(samples.sample.pid)
        offset: I64 = self.offset + self.taken - (self.end - position)
        return space != NO_GUESS and samples.shorten(space, offset)
