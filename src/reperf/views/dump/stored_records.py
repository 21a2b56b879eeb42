"""Every record as it is stored, with its offset. It is slow, and serves only to dump them."""

import heapq
import itertools
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

from reperf.errors import CorruptInput
from reperf.files import open_regular
from reperf.optional import ZSTD
from reperf.perfdata.constants import PIPE_HEADER_SIZE, RECORD_HEADER_SIZE, RecordType
from reperf.perfdata.reader import Recording
from reperf.tuples import NamedTuple

_MOST_BYTES_HELD = 256 << 20
_INFLATE_STEP = 1 << 17
# For the records that more bytes follow, how the first field states their number.
_PAYLOADS: dict[int, str] = {RecordType.AUXTRACE: "Q", RecordType.TRACING_DATA: "I"}
_PADDED_TRACING_RECORD_SIZE = 16  # simpleperf's is longer, and holds its data


class StoredRecord(NamedTuple):
    path: str
    offset: int  # for one that was compressed, that of the record which held its end
    type: int
    data: bytes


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
    waiting: list[tuple[int, int, StoredRecord]] = []
    newest = released = held = 0
    for number, record in enumerate(records):
        if time := time_of(record):
            heapq.heappush(waiting, (time, number, record))
            newest, held = max(newest, time), held + len(record.data)
        else:
            yield record
        ends_round = record.type == RecordType.FINISHED_ROUND
        while waiting and (held > _MOST_BYTES_HELD or (ends_round and waiting[0][0] <= released)):
            held -= len(waiting[0][2].data)
            yield heapq.heappop(waiting)[2]
        if ends_round:
            released = newest
    yield from (record for _, _, record in sorted(waiting))


def _read(path: str, offset: int, end: int | None, order: str) -> Iterator[StoredRecord]:
    with open_regular(path) as file:
        end = min(end or 2**64, os.fstat(file.fileno()).st_size)
        while offset < end and (record := _record_at(file, path, offset, order)):
            yield record
            offset += len(record.data)
            layout = _PAYLOADS.get(record.type)
            is_whole = record.type == RecordType.TRACING_DATA and (
                len(record.data) > _PADDED_TRACING_RECORD_SIZE
            )
            if layout and not is_whole:
                offset += struct.unpack_from(order + layout, record.data.ljust(16, b"\0"), 8)[0]


def _record_at(file: BinaryIO, path: str, offset: int, order: str) -> StoredRecord | None:
    file.seek(offset)
    if len(start := file.read(RECORD_HEADER_SIZE)) < RECORD_HEADER_SIZE:
        return None
    kind, size = struct.unpack(order + "I2xH", start)
    if size < RECORD_HEADER_SIZE:
        raise CorruptInput(f"{path}: damaged record at offset {offset:#x}")
    data = start + file.read(size - RECORD_HEADER_SIZE)
    return StoredRecord(path, offset, kind, data) if len(data) == size else None


def _inflated(records: Iterable[StoredRecord], recording: Recording) -> Iterator[StoredRecord]:
    """Follows each compressed record with those that it holds."""
    name, order = recording.name, recording.order
    decompressor, rest = None, bytearray()
    for record in records:
        yield record
        if record.type not in (RecordType.COMPRESSED, RecordType.COMPRESSED2):
            continue
        zstd = ZSTD.require(f"{name} is compressed: reading it")
        packed = record.data[RECORD_HEADER_SIZE:]
        if record.type == RecordType.COMPRESSED2:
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
                yield record._replace(type=kind, data=bytes(rest[:size]))
                del rest[:size]
