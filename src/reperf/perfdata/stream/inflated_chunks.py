"""Puts what compressed records hold into the arena, at need or a little ahead of it."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from reperf.errors import ReperfError
from reperf.perfdata.constants import RecordType
from reperf.perfdata.stream.arena import CHUNK_SIZE, CHUNKS_IN_A_RUN, HEADROOM, Arena
from reperf.perfdata.stream.inflating import Inflater

_MOST_AHEAD = CHUNKS_IN_A_RUN * CHUNK_SIZE
_LARGEST_ARRIVAL = 512 << 10  # it is still in the CPU's cache when it is scanned


class Arrival(NamedTuple):
    """`size` more bytes lie in `chunk`. With None for that, a round has ended."""

    packed_size: int  # of the stream so far
    chunk: int | None
    size: int


class InflatedChunks:
    """Working ahead changes neither what arrives, nor when damage is reported."""

    def __init__(self, arena: Arena, inflater: Inflater) -> None:
        self._arena = arena
        self._inflater = inflater
        self._chunk = 0
        self._room = 0
        self._later: Iterator[Arrival] = iter(())
        self._ahead: deque[Arrival | ReperfError] = deque()
        self._size_ahead = 0

    def arrivals(self, records: list[tuple[int, bytes]]) -> Iterator[Arrival]:
        """`records` are as `compressed_run` gives them."""
        self._later = self._placed(records)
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

    def _placed(self, records: list[tuple[int, bytes]]) -> Iterator[Arrival]:
        arena, inflater = self._arena, self._inflater
        for kind, record in records:
            if kind == RecordType.FINISHED_ROUND:
                yield Arrival(inflater.packed_size, None, 0)
                continue
            inflater.begin_record(kind, record)
            while inflater.has_more:
                if not self._room:
                    self._chunk, self._room = arena.new_chunk(), CHUNK_SIZE
                start = arena.start_of(self._chunk) + HEADROOM + CHUNK_SIZE - self._room
                end = start + min(self._room, _LARGEST_ARRIVAL)
                size = inflater.inflate_into(arena.memory[start:end])
                self._room -= size
                yield Arrival(inflater.packed_size, self._chunk, size)
