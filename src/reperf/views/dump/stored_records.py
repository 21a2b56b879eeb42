"""Every record as it is stored, with its offset. It serves only to dump them."""

from __future__ import annotations

import itertools
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush

import cython

from reperf.errors import CorruptInput
from reperf.files import open_regular
from reperf.optional import ZSTD
from reperf.perfdata.constants import PIPE_HEADER_SIZE, RECORD_HEADER_SIZE, RecordType
from reperf.perfdata.reader import Recording

if not cython.compiled:
    from reperf.base.types import I64, U32, U64

_MOST_BYTES_HELD = 256 << 20
_INFLATE_STEP = 1 << 17
# For the records that more bytes follow, how the first field states their number.
_PAYLOADS: dict[int, str] = {RecordType.AUXTRACE: "Q", RecordType.TRACING_DATA: "I"}
_PADDED_TRACING_RECORD_SIZE = 16  # simpleperf's is longer, and holds its data
_FINISHED_ROUND = int(RecordType.FINISHED_ROUND)
_COMPRESSED, _COMPRESSED2 = int(RecordType.COMPRESSED), int(RecordType.COMPRESSED2)


class StoredRecord:
    def __init__(self, path: str, offset: I64, kind: U32, data: bytes) -> None:
        self.path = path
        self.offset = offset  # for one that was compressed, that of the record which held its end
        self.type = kind
        self.data = data
        self.time = self.number = 0  # its place in the order of time

    def __lt__(self, other: StoredRecord) -> bool:
        return self.time < other.time or (self.time == other.time and self.number < other.number)


def stored_records(recording: Recording) -> Iterator[StoredRecord]:
    """In the order of the file, which must be a regular one. Stops where it was cut short."""
    header, path = recording.header, recording.name
    start = header.data_offset if header else PIPE_HEADER_SIZE
    end = start + header.data_size if header and header.data_size else None
    if not os.path.isdir(path):
        yield from _inflated(_read(path, start, end, recording.order), recording)
        return
    yield from _read(os.path.join(path, "data"), start, end, recording.order)
    parts = (os.path.join(path, f"data.{number}") for number in itertools.count())
    for part in itertools.takewhile(os.path.exists, parts):
        yield from _inflated(_read(part, 0, None, recording.order), recording)


def in_time_order(
    records: Iterable[StoredRecord], time_of: Callable[[StoredRecord], int]
) -> Iterator[StoredRecord]:
    """As perf sorts: a round's end releases all up to the round before. Time 0 does not wait."""
    waiting: list[StoredRecord] = []
    newest: U64 = 0
    released: U64 = 0
    held: I64 = 0
    record: StoredRecord
    for number, record in enumerate(records):
        record.time, record.number = time_of(record), number
        if record.time:
            heappush(waiting, record)
            newest, held = max(newest, record.time), held + len(record.data)
        else:
            yield record
        ends_round: cython.bint = record.type == _FINISHED_ROUND
        while waiting and (ends_round or held > _MOST_BYTES_HELD):
            record = waiting[0]
            if record.time > released and held <= _MOST_BYTES_HELD:
                break
            held -= len(record.data)
            yield heappop(waiting)
        if ends_round:
            released = newest
    yield from sorted(waiting)


def _read(path: str, offset: int, end: int | None, order: str) -> Iterator[StoredRecord]:
    unpack_header = struct.Struct(order + "I2xH").unpack
    with open_regular(path) as file:
        end = min(end or 2**64, os.fstat(file.fileno()).st_size)
        file.seek(min(offset, end))
        while offset < end and len(header := file.read(RECORD_HEADER_SIZE)) == RECORD_HEADER_SIZE:
            kind, size = unpack_header(header)
            if size < RECORD_HEADER_SIZE:
                raise CorruptInput(f"{path}: damaged record at offset {offset:#x}")
            data = header + file.read(size - RECORD_HEADER_SIZE)
            if len(data) < size:
                return
            yield StoredRecord(path, offset, kind, data)
            offset += size
            if kind in _PAYLOADS and (
                kind != RecordType.TRACING_DATA or size <= _PADDED_TRACING_RECORD_SIZE
            ):
                offset += struct.unpack_from(order + _PAYLOADS[kind], data.ljust(16, b"\0"), 8)[0]
                file.seek(min(offset, end))


def _inflated(records: Iterable[StoredRecord], recording: Recording) -> Iterator[StoredRecord]:
    """Follows each compressed record with those that it holds."""
    name, order = recording.name, recording.order
    decompressor, rest = None, bytearray()
    record: StoredRecord
    for record in records:
        yield record
        if record.type not in (_COMPRESSED, _COMPRESSED2):
            continue
        zstd = ZSTD.require(f"{name} is compressed: reading it")
        packed = record.data[RECORD_HEADER_SIZE:]
        if record.type == _COMPRESSED2:
            packed = packed[8 : 8 + struct.unpack_from(order + "Q", packed.ljust(8, b"\0"))[0]]
        while packed or not (decompressor is None or decompressor.needs_input or decompressor.eof):
            if decompressor is None or decompressor.eof:
                decompressor = zstd.ZstdDecompressor()
            try:
                rest += decompressor.decompress(packed, _INFLATE_STEP)
            except zstd.ZstdError as error:
                raise CorruptInput(f"{name}: damaged compressed record: {error}") from None
            packed = decompressor.unused_data if decompressor.eof else b""
            while len(rest) >= RECORD_HEADER_SIZE:
                kind, size = struct.unpack_from(order + "I2xH", rest)
                if size < RECORD_HEADER_SIZE:
                    raise CorruptInput(f"{name}: a compressed record holds something else")
                if size > len(rest):
                    break
                yield StoredRecord(record.path, record.offset, kind, bytes(rest[:size]))
                del rest[:size]
