"""The header features that reading depends on."""

import struct
from collections.abc import Iterator

from reperf.base.cursor import Cursor
from reperf.objects.build_id import RECORDED_SIZE, BuildId
from reperf.perfdata.constants import Misc
from reperf.text import decode_name
from reperf.tuples import NamedTuple

_BUILD_ID_PATH_AT = 36


class FeatureReader:
    """Reads a feature's fields in turn. Running past its end raises CorruptInput."""

    def __init__(self, data: bytes, origin: str, big_endian: bool) -> None:
        self.cursor = Cursor(data, origin, big_endian)

    @property
    def remaining(self) -> int:
        return len(self.cursor) - self.cursor.position

    def u32(self) -> int:
        return self.cursor.read_unsigned(4)

    def u64(self) -> int:
        return self.cursor.read_unsigned(8)

    def string(self) -> str:
        return decode_name(self.cursor.take(self.u32()))

    def strings(self) -> list[str]:
        return [self.string() for _ in range(self.u32())]


class BuildIdEntry(NamedTuple):
    path: str
    build_id: BuildId
    mode: int  # CpuMode


class Group(NamedTuple):
    name: str
    leader: int
    size: int


def parse_build_id(entry: bytes, order: str) -> BuildIdEntry:
    """One entry of the header's table, or a BUILD_ID record."""
    misc, data, size = struct.unpack_from(order + "4xH6x20sB3x", entry)
    sized = bool(misc & Misc.BUILD_ID_SIZE)
    build_id = BuildId(data[: min(size, RECORDED_SIZE)]) if sized else BuildId(data, sized=False)
    return BuildIdEntry(decode_name(entry[_BUILD_ID_PATH_AT:]), build_id, misc & Misc.CPU_MODE_MASK)


def parse_build_ids(table: bytes, order: str) -> tuple[list[BuildIdEntry], bool]:
    """The entries that can be trusted, and whether that was all of the table."""
    entries = []
    position, is_sound = 0, True
    while position + _BUILD_ID_PATH_AT < len(table):
        kind, misc, size = struct.unpack_from(order + "IHH", table, position)
        if (
            kind in (0, 67)
            and misc & Misc.CPU_MODE_MASK
            and not misc & ~(Misc.CPU_MODE_MASK | Misc.BUILD_ID_SIZE | Misc.MMAP_BUILD_ID)
            and _BUILD_ID_PATH_AT < size <= len(table) - position
            and table[position + _BUILD_ID_PATH_AT]
        ):
            entries.append(parse_build_id(table[position : position + size], order))
            position += size
        elif not table[position]:  # perf 6.12 left zeros between entries
            position, is_sound = position + 1, False
        else:
            return entries, False
    return entries, is_sound


def event_descriptions(reader: FeatureReader) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Each event's name and ids."""
    count, attr_size = reader.u32(), reader.u32()
    for _ in range(count):
        reader.cursor.skip(attr_size)
        id_count = reader.u32()
        yield reader.string(), tuple(reader.u64() for _ in range(id_count))


def groups(reader: FeatureReader) -> list[Group]:
    return [Group(reader.string(), reader.u32(), reader.u32()) for _ in range(reader.u32())]
