"""Where the bytes come from: a plain file, which threads read ahead, or a stream."""

import fcntl
import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

from reperf.base.pool import Pool
from reperf.perfdata.stream.arena import CHUNK_SIZE, HEADROOM, Arena
from reperf.perfdata.stream.chunk_read import ChunkRead
from reperf.perfdata.stream.framing import Framer

_PIECE_SIZE = 1 << 20
_CHUNKS_AHEAD = 8  # a whole run, which other threads read while this one orders the last


class FileSource:
    def __init__(self, descriptor: int, name: str, start: int, end: int) -> None:
        self.size = end - start
        self.consumed = 0
        self.descriptor = descriptor
        self._name = name
        self._start = start
        self._end = end

    def feed(self, arena: Arena, framer: Framer, pool: Pool) -> Iterator[None]:
        offsets = deque(range(self._start, self._end, CHUNK_SIZE))
        ahead: deque[tuple[int, ChunkRead]] = deque()
        most_ahead = 1 if pool.threads == 1 else _CHUNKS_AHEAD
        try:
            while (offsets or ahead) and not framer.is_stuck:
                while offsets and len(ahead) < most_ahead:
                    chunk, offset = arena.new_chunk(), offsets.popleft()
                    start = arena.start_of(chunk) + HEADROOM
                    room = arena.memory[start : start + min(CHUNK_SIZE, self._end - offset)]
                    read = ChunkRead(self.descriptor, self._name, offset, room)
                    ahead.append((chunk, read))
                    pool.start(read)
                chunk, read = ahead[0]
                pool.finish(read)
                ahead.popleft()
                self.consumed += read.size
                framer.begin_chunk(chunk, (self.descriptor, read.offset))
                yield from framer.arrived(read.size)
        finally:
            for _, read in ahead:
                pool.cancel(read)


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
    while piece := os.read(descriptor, _PIECE_SIZE):
        yield piece
