"""Has jobs put what compressed records hold into the arena, a few chunks ahead of need."""

import struct
from collections import deque
from collections.abc import Iterator

from reperf.base.pool import IN_SEQUENCE
from reperf.errors import ReperfError
from reperf.perfdata.constants import COMPRESSED_TYPES, RECORD_HEADER_SIZE, RecordType
from reperf.perfdata.stream.arena import CHUNK_SIZE, CHUNKS_IN_A_RUN, HEADROOM, Arena
from reperf.perfdata.stream.inflating import Arrival, Inflater, Inflating
from reperf.tuples import NamedTuple

_SIZED_HEADER_SIZE = 16  # of COMPRESSED2, which states the size of its payload
_PACKED_CHUNK_SIZE = 32 << 10  # less than this seldom fills a chunk


class PackedRecord(NamedTuple):
    kind: int
    size: int
    payload: memoryview | None  # the end of a round has none


def compressed_run(memory: memoryview, order: str) -> list[PackedRecord]:
    """The whole records at the start that are compressed or end a round."""
    header, records = struct.Struct(order + "I2xH"), []
    while len(memory) >= RECORD_HEADER_SIZE:
        kind, size = header.unpack_from(memory)
        start = _SIZED_HEADER_SIZE if kind == RecordType.COMPRESSED2 else RECORD_HEADER_SIZE
        belongs = kind in COMPRESSED_TYPES or kind == RecordType.FINISHED_ROUND
        if not belongs or not start <= size <= len(memory):
            break
        payload = memory[start:size]
        if kind == RecordType.COMPRESSED2:
            payload = payload[: struct.unpack_from(order + "Q", memory, RECORD_HEADER_SIZE)[0]]
        records.append(PackedRecord(kind, size, payload if kind in COMPRESSED_TYPES else None))
        memory = memory[size:]
    return records


class InflatedChunks:
    """Working ahead changes neither what arrives, nor when damage is reported."""

    def __init__(self, arena: Arena, name: str) -> None:
        self._arena = arena
        self._inflater = Inflater(name, arena.memory)
        self._last: Inflating | None = None

    def arrivals(self, records: list[PackedRecord]) -> Iterator[Arrival]:
        arena, pool = self._arena, self._arena.pool
        self._inflater.take([record.payload for record in records])
        likely_chunks = 1 + sum(record.size for record in records) // _PACKED_CHUNK_SIZE
        most_ahead = min(likely_chunks, CHUNKS_IN_A_RUN) if pool.threads > 1 else 1
        ahead: deque[Inflating] = deque()
        try:
            while True:
                while not ahead or (len(ahead) < most_ahead and arena.has_room()):
                    after = ahead[-1] if ahead else None
                    ahead.append(self._new_job())
                    pool.start(ahead[-1], IN_SEQUENCE, after)
                job = ahead[0]
                try:
                    pool.finish(job)
                except ReperfError as error:
                    if error is job.error:  # what came before the damage still counts
                        yield from job.arrivals()
                    raise
                yield from ahead.popleft().arrivals()
                if job.is_last:
                    break
        finally:
            for unused in reversed(ahead):
                pool.cancel(unused)
        for unused in ahead:
            arena.give_back(unused.chunk)
        self._last = job

    def _new_job(self) -> Inflating:
        """It goes on in the chunk that earlier records left unfilled, if there is one."""
        last, self._last = self._last, None
        if last and last.position < last.end:
            return Inflating(self._inflater, last.chunk, last.position, last.end)
        chunk = self._arena.new_chunk()
        start = self._arena.start_of(chunk) + HEADROOM
        return Inflating(self._inflater, chunk, start, start + CHUNK_SIZE)
