"""The header of the file layout, and the sections that it points to."""

import os
import struct

from reperf.errors import CorruptInput, LimitExceeded
from reperf.perfdata.constants import (
    FILE_HEADER_SIZE,
    FILE_SECTION_SIZE,
    MAGIC,
    PIPE_HEADER_SIZE,
    Feature,
)
from reperf.tuples import NamedTuple

MAX_SECTION_SIZE = 256 << 20
MAX_EVENTS = 65536
_OLDEST_MAGIC = b"PERFFILE"
_HEADER_SIZE_BEFORE_FEATURES = 72


class Layout(NamedTuple):
    big_endian: bool
    is_pipe: bool


class FileHeader(NamedTuple):
    attrs: list[tuple[bytes, tuple[int, ...]]]  # each event's attribute and ids
    features: dict[int, bytes]
    data_offset: int
    data_size: int  # 0 if the recorder never finished
    is_whole: bool  # False if the file ends before all that the header promises


def identify(start: bytes, name: str) -> Layout:
    """A recording's byte order and layout, from its first 16 bytes."""
    if not start:
        raise CorruptInput(f"{name}: the file is empty")
    magic = start[:8]
    if magic not in (MAGIC, MAGIC[::-1], _OLDEST_MAGIC) and not MAGIC.startswith(magic):
        raise CorruptInput(f"{name}: not a perf.data file")
    if len(start) < PIPE_HEADER_SIZE:
        raise CorruptInput(f"{name}: cut short inside its header")
    big_endian = magic == MAGIC[::-1] or (magic == _OLDEST_MAGIC and not start[8])
    size = int.from_bytes(start[8:16], "big" if big_endian else "little")
    if size != PIPE_HEADER_SIZE and not _HEADER_SIZE_BEFORE_FEATURES <= size <= 4096:
        raise CorruptInput(f"{name}: its header claims the impossible size {size}")
    return Layout(big_endian, size == PIPE_HEADER_SIZE)


def read_file_header(descriptor: int, name: str, big_endian: bool) -> FileHeader:
    sections = _Sections(descriptor, name, ">" if big_endian else "<")
    header = sections.read(0, _HEADER_SIZE_BEFORE_FEATURES, "header")
    size, entry_size, attrs_at, attrs_size, data_offset, data_size = struct.unpack_from(
        sections.order + "6Q", header, 8
    )
    attrs = sections.attrs(sections.read(attrs_at, attrs_size, "list of events"), entry_size)
    if data_offset > sections.file_size:
        raise CorruptInput(f"{name}: cut short before its first record")
    bitmap = sections.read(len(header), 32, "header") if size >= FILE_HEADER_SIZE else bytes(32)
    numbers = _feature_numbers(bitmap, sections.order)
    features = sections.features(numbers, data_offset + data_size) if data_size else {}
    is_whole = 0 < data_size <= sections.file_size - data_offset and len(features) == len(numbers)
    return FileHeader(attrs, features, data_offset, data_size, is_whole)


def _feature_numbers(bitmap: bytes, order: str) -> list[int]:
    """The bitmap is an array of 32- or 64-bit longs. The right width shows HOSTNAME as set."""
    bits = _join_words(bitmap, order + "4Q")
    narrow = _join_words(bitmap, order + "8I")
    hostname = 1 << Feature.HOSTNAME
    if narrow & hostname and not bits & hostname:
        bits = narrow
    return [number for number in range(256) if bits & (1 << number)]


def _join_words(bitmap: bytes, layout: str) -> int:
    words = struct.unpack(layout, bitmap)
    width = 256 // len(words)
    return sum(word << (width * index) for index, word in enumerate(words))


class _Sections:
    def __init__(self, descriptor: int, name: str, order: str) -> None:
        self.descriptor = descriptor
        self.name = name
        self.order = order
        self.file_size = os.fstat(descriptor).st_size
        self.allowance = MAX_SECTION_SIZE

    def read(self, offset: int, size: int, what: str) -> bytes:
        if offset + size > self.file_size:
            raise CorruptInput(f"{self.name}: cut short inside its {what}")
        self.allowance -= size
        if self.allowance < 0:
            raise LimitExceeded(f"{self.name}: its header is over {MAX_SECTION_SIZE >> 20} MiB")
        return os.pread(self.descriptor, size, offset).ljust(size, b"\0")

    def attrs(self, table: bytes, entry_size: int) -> list[tuple[bytes, tuple[int, ...]]]:
        if entry_size < 64 + FILE_SECTION_SIZE or not table or len(table) % entry_size:
            raise CorruptInput(f"{self.name}: its list of events is damaged")
        attrs = []
        count = min(len(table) // entry_size, MAX_EVENTS + 1)  # one too many is refused later
        for index in range(count):
            end = (index + 1) * entry_size
            offset, size = struct.unpack_from(self.order + "QQ", table, end - FILE_SECTION_SIZE)
            self.allowance -= 7 * min(size, self.file_size)  # an id takes far more room once read
            ids = struct.unpack_from(f"{self.order}{size // 8}Q", self.read(offset, size, "ids"))
            attrs.append((table[end - entry_size : end - FILE_SECTION_SIZE], ids))
        return attrs

    def features(self, numbers: list[int], table_at: int) -> dict[int, bytes]:
        """The data of each feature, but for those that a truncated file has lost."""
        found = {}
        for index, number in enumerate(numbers):
            entry_at = table_at + index * FILE_SECTION_SIZE
            if entry_at + FILE_SECTION_SIZE <= self.file_size:
                entry = self.read(entry_at, FILE_SECTION_SIZE, "features")
                offset, size = struct.unpack(self.order + "QQ", entry)
                if offset + size <= self.file_size:
                    found[number] = self.read(offset, size, "features")
        return found
