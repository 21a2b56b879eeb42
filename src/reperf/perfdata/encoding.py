"""The records and feature sections that a tool writes itself, as bytes in either byte order."""

import struct
from collections.abc import Iterable, Sequence

from reperf.objects.build_id import RECORDED_SIZE, BuildId
from reperf.perfdata.constants import RECORD_HEADER_SIZE, CpuMode, Misc, RecordType
from reperf.tuples import NamedTuple

HOST_PID = -1  # in place of a process: the machine itself, not a guest
_NAME_ALIGNMENT = 64


class StoredEvent(NamedTuple):
    """An event as a recording holds it. All the attributes of one recording have one size."""

    attr: bytes
    ids: Sequence[int]


class Encoder:
    def __init__(self, big_endian: bool) -> None:
        self._order = ">" if big_endian else "<"

    def pack(self, layout: str, *values: int | bytes) -> bytes:
        return struct.pack(self._order + layout, *values)

    def words(self, values: Sequence[int]) -> bytes:
        return self.pack(f"{len(values)}Q", *values)

    def record(self, kind: int, body: bytes = b"", misc: int = 0) -> bytes:
        body = padded(body, 8)
        return self.pack("IHH", kind, misc, RECORD_HEADER_SIZE + len(body)) + body

    def string(self, text: str) -> bytes:
        data = terminated(text, _NAME_ALIGNMENT)
        return self.pack("I", len(data)) + data

    def strings(self, texts: Iterable[str]) -> bytes:
        return self.counted([self.string(text) for text in texts])

    def counted(self, items: Sequence[bytes]) -> bytes:
        return self.pack("I", len(items)) + b"".join(items)

    def build_id(self, path: str, build_id: BuildId, mode: CpuMode, kind: int = 0) -> bytes:
        """An entry of the BUILD_ID feature; or, with that `kind`, a BUILD_ID record."""
        data = build_id.data[:RECORDED_SIZE]
        fields = self.pack("i20sB3x", HOST_PID, data, len(data) if build_id.sized else 0)
        misc = mode | Misc.BUILD_ID_SIZE if build_id.sized else mode
        name = terminated(path, _NAME_ALIGNMENT)
        if kind == RecordType.BUILD_ID:
            return self.record(kind, fields + name, misc)
        size = RECORD_HEADER_SIZE + len(fields) + len(name)
        return self.pack("IHH", kind, misc, size) + fields + name

    def event_descriptions(self, events: Sequence[StoredEvent], names: Sequence[str]) -> bytes:
        """The EVENT_DESC feature."""
        return self.pack("II", len(events), len(events[0].attr)) + b"".join(
            event.attr + self.pack("I", len(event.ids)) + self.string(name) + self.words(event.ids)
            for event, name in zip(events, names, strict=True)
        )


def padded(data: bytes, alignment: int) -> bytes:
    return data + bytes(-len(data) % alignment)


def terminated(text: str, alignment: int = 8) -> bytes:
    return padded(text.encode(errors="surrogateescape") + b"\0", alignment)
