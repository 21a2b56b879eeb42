"""Cuts a stream of bytes into records, whatever pieces it arrives in.

The methods that take in bytes are generators. At each yield the caller may work through the
queue, which keeps memory flat however much one piece decompresses to.
"""

import struct
from collections.abc import Iterator

from reperf.errors import CorruptInput, LimitExceeded
from reperf.perfdata.constants import COMPRESSED_TYPES, RECORD_HEADER_SIZE, Feature, RecordType
from reperf.perfdata.header import MAX_SECTION_SIZE
from reperf.perfdata.metadata import Metadata
from reperf.perfdata.stream.arena import CHUNK_SIZE, HEADROOM, Arena
from reperf.perfdata.stream.ordering import RecordQueue

# For a compressed stream: a fixed allowance, and more for each compressed byte.
INFLATED_RECORDS_LIMIT = (2_000_000, 16)
_TRACING_DATA_AT = 12  # after the record's header and the size of the data
_PADDED_TRACING_RECORD_SIZE = 16
_SIMPLEPERF_TRACING_DATA = 32777  # the type that later versions give their TRACING_DATA record


class Framer:
    def __init__(
        self, arena: Arena, queue: RecordQueue, metadata: Metadata, is_inflated: bool = False
    ) -> None:
        self._arena = arena
        self._queue = queue
        self._metadata = metadata
        self._is_inflated = is_inflated
        self._inflated: Framer | None = None  # of what the compressed records hold
        self.chunk: int | None = None
        self._origin: tuple[int, int] | None = None
        self._position = self._end = self._room_end = 0
        # Bytes that follow a record without counting toward its size.
        self._payload_left = 0
        self._tracing_data: bytearray | None = None
        self.is_stuck = False  # at a header whose size is impossible

    @property
    def unframed(self) -> int:
        """How many bytes have arrived since the last whole record."""
        return self._end - self._position

    @property
    def is_between_records(self) -> bool:
        return not (self.unframed or self._payload_left)

    @property
    def ends_mid_record(self) -> bool:
        inner = self._inflated is not None and self._inflated.ends_mid_record
        return inner or not self.is_between_records

    def begin_chunk(self, chunk: int, origin: tuple[int, int] | None = None) -> None:
        """`origin` is the plain file that holds the chunk, and the offset there."""
        start = self._arena.start_of(chunk) + HEADROOM
        memory, carried = self._arena.memory, self.unframed
        memory[start - carried : start] = memory[self._position : self._end]
        self._finish_chunk()
        self.chunk = chunk
        self._origin = origin and (origin[0], origin[1] - HEADROOM)
        self._position, self._end, self._room_end = start - carried, start, start + CHUNK_SIZE

    def room(self) -> memoryview:
        """Where the next bytes go."""
        if self._end == self._room_end:
            self.begin_chunk(self._arena.new_chunk())
        return self._arena.memory[self._end : self._room_end]

    def add(self, data: bytes) -> Iterator[None]:
        rest = memoryview(data)
        while rest and not self.is_stuck:
            room = self.room()
            size = min(len(room), len(rest))
            room[:size], rest = rest[:size], rest[size:]
            yield from self.arrived(size)

    def arrived(self, size: int) -> Iterator[None]:
        """`size` more bytes have been put in the chunk."""
        assert self.chunk is not None
        self._end += size
        while self._take_payload():
            self._position = self._queue.scan(self.chunk, self._position, self._end)
            if self.unframed < RECORD_HEADER_SIZE:
                break
            memory, order = self._arena.memory, self._metadata.order
            kind, size = struct.unpack_from(order + "I2xH", memory, self._position)
            self.is_stuck = size < RECORD_HEADER_SIZE
            if self.is_stuck or size > self.unframed:
                break
            if kind in COMPRESSED_TYPES:
                yield from self._take_compressed()
                continue
            record = bytes(memory[self._position : self._position + size])
            self._position += size
            if kind == _SIMPLEPERF_TRACING_DATA:
                kind = RecordType.TRACING_DATA
            self._queue.count(kind)
            try:
                self._take_tool_record(kind, record)
            except struct.error:
                raise CorruptInput(
                    f"{self._metadata.name}: a record of type {kind} is too short"
                ) from None
        if self._end == self._room_end:
            yield

    def close(self) -> None:
        self._finish_chunk()
        if self._inflated:
            self._inflated.close()

    def _finish_chunk(self) -> None:
        if self.chunk is not None:
            self._arena.finish_chunk(self.chunk, self._origin)
        self.chunk = None

    def _take_payload(self) -> bool:
        """Consumes the bytes that follow a record. False while more are to come."""
        size = min(self._payload_left, self.unframed)
        self._payload_left -= size
        self._position += size
        if self._tracing_data is not None:
            self._tracing_data += self._arena.memory[self._position - size : self._position]
            if not self._payload_left:
                self._metadata.add_feature(Feature.TRACING_DATA, bytes(self._tracing_data))
                self._tracing_data = None
        return not self._payload_left

    def _take_tool_record(self, kind: int, record: bytes) -> None:
        order = self._metadata.order
        if kind == RecordType.AUXTRACE:
            (self._payload_left,) = struct.unpack_from(order + "Q", record, 8)
        elif kind == RecordType.TRACING_DATA:
            self._take_tracing_record(record)
        else:
            self._arena.pool.settle()  # jobs read the layouts, which this may change
            self._metadata.add_record(kind, record)

    def _take_tracing_record(self, record: bytes) -> None:
        """perf writes the data after the record. simpleperf writes it inside."""
        name = self._metadata.name
        (size,) = struct.unpack_from(self._metadata.order + "I", record, RECORD_HEADER_SIZE)
        if len(record) > _PADDED_TRACING_RECORD_SIZE:
            (data,) = struct.unpack_from(f"{size}s", record, _TRACING_DATA_AT)
            self._metadata.add_feature(Feature.TRACING_DATA, data)
        elif size > MAX_SECTION_SIZE:
            raise LimitExceeded(f"{name}: its tracing data is over {MAX_SECTION_SIZE >> 20} MiB")
        else:
            self._payload_left, self._tracing_data = size, bytearray()

    def _take_compressed(self) -> Iterator[None]:
        """Takes all such records that are at hand, so that they can be inflated ahead of need."""
        from reperf.perfdata.stream.inflated_chunks import InflatedChunks, compressed_run

        name, order = self._metadata.name, self._metadata.order
        if self._is_inflated:
            raise CorruptInput(f"{name}: a compressed record holds another")
        if self._inflated is None:
            self._inflated_chunks = InflatedChunks(self._arena, name)
            self._inflated = Framer(self._arena, self._queue, self._metadata, is_inflated=True)
            self._earlier_records = self._queue.records_seen()
        records = compressed_run(self._arena.memory[self._position : self._end], order)
        if not records:  # the first is whole, so only its size can have kept it out
            raise CorruptInput(f"{name}: a record of type {RecordType.COMPRESSED2} is too short")
        for record in records:
            self._queue.count(record.kind)
            self._position += record.size
        inner = self._inflated
        for chunk, size, packed_size in self._inflated_chunks.arrivals(records):
            if chunk != inner.chunk:
                inner.begin_chunk(chunk)
            if size is None:
                self._queue.end_round()
                continue
            yield from inner.arrived(size)
            if inner.is_stuck:
                raise CorruptInput(f"{name}: a compressed record holds something else")
            allowance, ratio = INFLATED_RECORDS_LIMIT
            if self._queue.records_seen() - self._earlier_records > allowance + ratio * packed_size:
                raise LimitExceeded(
                    f"{name}: it decompresses to over {ratio} records for each byte"
                )
