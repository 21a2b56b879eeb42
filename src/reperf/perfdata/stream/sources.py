"""Where the bytes come from: a plain file, which threads read ahead, or a stream."""

import fcntl
import os
import select
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from reperf.base.pool import Pool
from reperf.errors import CorruptInput
from reperf.perfdata.stream.arena import CHUNK_SIZE, CHUNKS_IN_A_RUN, HEADROOM, Arena
from reperf.perfdata.stream.chunk_read import ArenaFile, ChunkRead
from reperf.perfdata.stream.framing import Framer

_PIECE_SIZE = 1 << 20
_LONGEST_WAIT_MS = 250
_FIRST_CHUNKS_AHEAD = 3  # more would delay the first run


class FileSource:
    def __init__(self, file: ArenaFile, start: int, end: int) -> None:
        self.size = end - start
        self.consumed = 0
        self.file = file
        # It makes the job for a chunk's offset, size and position.
        self.new_read: Callable[[int, int, int], ChunkRead] = self.plain_read
        self._start = start
        self._end = end

    def last_bytes(self, size: int) -> bytes:
        size = min(size, max(self.size, 0))
        return os.pread(self.file.descriptor, size, self._end - size)

    def plain_read(self, offset: int, size: int, position: int) -> ChunkRead:
        return ChunkRead(self.file, offset, size, position)

    def feed(self, arena: Arena, framer: Framer, pool: Pool) -> Iterator[None]:
        offsets = deque(range(self._start, self._end, CHUNK_SIZE))
        ahead: deque[tuple[int, ChunkRead]] = deque()
        # Other threads read a whole run while this one works on the last.
        most_ahead = 1 if pool.threads == 1 else CHUNKS_IN_A_RUN
        try:
            while (offsets or ahead) and not framer.is_stuck:
                wanted = min(_FIRST_CHUNKS_AHEAD + self.consumed // CHUNK_SIZE, most_ahead)
                while offsets and len(ahead) < wanted:
                    chunk, offset = arena.new_chunk(), offsets.popleft()
                    size = min(CHUNK_SIZE, self._end - offset)
                    read = self.new_read(offset, size, arena.start_of(chunk) + HEADROOM)
                    ahead.append((chunk, read))
                    pool.start(read)
                chunk, read = ahead[0]
                read = self._finished(read, pool)
                ahead.popleft()
                self.consumed += read.size
                yield from self._frame(chunk, read, framer)
        finally:
            for _, read in ahead:
                pool.cancel(read)

    def _finished(self, read: ChunkRead, pool: Pool) -> ChunkRead:
        """Damage that a job meets in a record is reported only when the record's turn comes."""
        try:
            pool.finish(read)
        except CorruptInput:
            self.file.read(read.offset, read.size, read.position)
            return self.plain_read(read.offset, read.size, read.position)
        return read

    def _frame(self, chunk: int, read: ChunkRead, framer: Framer) -> Iterator[None]:
        if read.filled == read.size:
            framer.begin_chunk(chunk, (self.file.descriptor, read.offset))
            yield from framer.arrived(read.size)
            return
        framer.begin_chunk(chunk)
        yield from framer.arrived(read.verbatim)
        if framer.is_between_records:
            yield from framer.arrived(read.filled - read.verbatim)
            if read.size == CHUNK_SIZE:  # as the framer does for a full chunk
                yield
            return
        # The job took something else for the start of a record.
        rest = read.size - read.verbatim
        self.file.read(read.offset + read.verbatim, rest, read.position + read.verbatim)
        yield from framer.arrived(rest)


class StreamSource:
    size = 0  # not known

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self.consumed = 0
        self._pieces = pieces

    def feed(self, arena: Arena, framer: Framer, pool: Pool) -> Iterator[None]:
        for piece in self._pieces:
            self.consumed += len(piece)
            yield from framer.add(piece)
            if framer.is_stuck:
                return
            yield


def read_pieces(descriptor: int) -> Iterator[bytes]:
    with suppress(OSError):  # not a pipe, or more than this user's pipes may hold
        fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIECE_SIZE)
    arrivals = select.poll()
    arrivals.register(descriptor, select.POLLIN)
    while True:
        # Python acts on a signal that comes just before a wait only once that wait has ended.
        if not arrivals.poll(_LONGEST_WAIT_MS):
            continue
        if not (piece := os.read(descriptor, _PIECE_SIZE)):
            return
        yield piece
