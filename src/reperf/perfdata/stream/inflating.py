"""The compressed records of a file form one zstd stream, which holds plain records."""

import struct
from typing import Any

from reperf.errors import CorruptInput, LimitExceeded
from reperf.optional import ZSTD
from reperf.perfdata.constants import RECORD_HEADER_SIZE, RecordType

COMPRESSED_TYPES = (RecordType.COMPRESSED, RecordType.COMPRESSED2)
MAX_INFLATED_RECORD = 512 << 20
# Limits for a whole stream: a fixed allowance, and more for each compressed byte. The ratio is high
# because copies of a deep stack that never changes compress some thousands of times.
INFLATED_SIZE_LIMIT = (512 << 20, 16384)
INFLATED_RECORDS_LIMIT = (2_000_000, 16)
_INFLATE_STEP = 32 << 10  # the library's first block: more would have to be joined


def compressed_run(memory: memoryview, order: str) -> list[tuple[int, bytes]]:
    """The type and bytes of the whole records at the start that are compressed or end a round."""
    header, records, position = struct.Struct(order + "I2xH"), [], 0
    while position + RECORD_HEADER_SIZE <= len(memory):
        kind, size = header.unpack_from(memory, position)
        belongs = kind in COMPRESSED_TYPES or kind == RecordType.FINISHED_ROUND
        if not belongs or not RECORD_HEADER_SIZE <= size <= len(memory) - position:
            break
        records.append((kind, bytes(memory[position : position + size])))
        position += size
    return records


class Inflater:
    def __init__(self, name: str, order: str) -> None:
        self._name = name
        self._order = order
        self.packed_size = 0  # of the stream so far
        self._inflated_size = self._size_before_record = 0
        self._packed = b""
        self._zstd: Any = ZSTD.require(f"{name} is compressed: reading it")
        self._decompressor = self._zstd.ZstdDecompressor()

    @property
    def has_more(self) -> bool:
        """Of the record that it was given last."""
        return bool(self._packed) or not (self._decompressor.needs_input or self._decompressor.eof)

    def begin_record(self, kind: int, record: bytes) -> None:
        self._packed = self._payload(kind, record)
        self.packed_size += len(self._packed)
        self._size_before_record = self._inflated_size

    def inflate_into(self, room: memoryview) -> int:
        """Returns how many bytes it has written. It may stop early, though it `has_more`."""
        if self._decompressor.eof:
            self._decompressor = self._zstd.ZstdDecompressor()
        stream, packed, size = self._decompressor, self._packed, 0
        try:
            while size < len(room) and not stream.eof and (packed or not stream.needs_input):
                piece = stream.decompress(packed, min(len(room) - size, _INFLATE_STEP))
                end = size + len(piece)
                room[size:end] = piece
                packed, size = b"", end
        except self._zstd.ZstdError as error:
            raise CorruptInput(f"{self._name}: damaged compressed record: {error}") from None
        self._packed = stream.unused_data if stream.eof else b""
        self._inflated_size += size
        if self._inflated_size - self._size_before_record > MAX_INFLATED_RECORD:
            limit = f"{MAX_INFLATED_RECORD >> 20} MiB"
            raise LimitExceeded(f"{self._name}: a compressed record holds more than {limit}")
        self._check("bytes", self._inflated_size, self.packed_size, INFLATED_SIZE_LIMIT)
        return size

    def check_records(self, records: int, packed_size: int) -> None:
        self._check("records", records, packed_size, INFLATED_RECORDS_LIMIT)

    def _payload(self, kind: int, record: bytes) -> bytes:
        if kind == RecordType.COMPRESSED:
            return record[8:]
        if len(record) < 16:
            raise CorruptInput(f"{self._name}: a record of type {kind} is too short")
        (size,) = struct.unpack_from(self._order + "Q", record, 8)
        return record[16 : 16 + size]

    def _check(self, unit: str, amount: int, packed_size: int, limit: tuple[int, int]) -> None:
        allowance, ratio = limit
        if amount > allowance + ratio * packed_size:
            raise LimitExceeded(
                f"{self._name}: it decompresses to over {ratio} {unit} for each byte"
            )
