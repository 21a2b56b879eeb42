"""Puts what compressed records hold into the arena, at need or a little ahead of it."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from reperf.errors import ReperfError
from reperf.perfdata.stream.arena import CHUNK_SIZE, CHUNKS_IN_A_RUN, HEADROOM, Arena

_MOST_AHEAD = CHUNKS_IN_A_RUN * CHUNK_SIZE


class Arrival(NamedTuple):
    """`size` more bytes lie in `chunk`. With None for that, a round has ended."""

    packed_size: int  # of the stream so far
    chunk: int | None
    size: int


class InflatedChunks:
    """Working ahead changes neither what arrives, nor when damage is reported."""

    def __init__(self, arena: Arena) -> None:
        self._arena = arena
        self._chunk = 0
        self._room = 0
        self._later: Iterator[Arrival] = iter(())
        self._ahead: deque[Arrival | ReperfError] = deque()
        self._size_ahead = 0

    def arrivals(self, pieces: Iterator[tuple[int, bytes | None]]) -> Iterator[Arrival]:
        """`pieces` are as `Inflater` gives them."""
        self._later = self._placed(pieces)
        while self._ahead or self._advance():
            arrival = self._ahead.popleft()
            if isinstance(arrival, ReperfError):
                raise arrival
            self._size_ahead -= arrival.size
            yield arrival

    def work_ahead(self) -> bool:
        """False if it has gone far enough. No position in the arena changes its meaning."""
        return self._size_ahead < _MOST_AHEAD and self._arena.has_room() and self._advance()

    def _advance(self) -> bool:
        try:
            arrival = next(self._later, None)
        except ReperfError as error:
            self._ahead.append(error)
            return True
        if arrival:
            self._ahead.append(arrival)
            self._size_ahead += arrival.size
        return arrival is not None

    def _placed(self, pieces: Iterator[tuple[int, bytes | None]]) -> Iterator[Arrival]:
        for packed_size, piece in pieces:
            if piece is None:
                yield Arrival(packed_size, None, 0)
            rest = memoryview(piece or b"")
            while rest:
                if not self._room:
                    self._chunk, self._room = self._arena.new_chunk(), CHUNK_SIZE
                start = self._arena.start_of(self._chunk) + HEADROOM + CHUNK_SIZE - self._room
                size = min(self._room, len(rest))
                self._arena.memory[start : start + size], rest = rest[:size], rest[size:]
                self._room -= size
                yield Arrival(packed_size, self._chunk, size)
