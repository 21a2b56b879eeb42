"""What `reperf record` knows beyond perf's format: which very file ran, and what a JIT wrote.

perf stops at a record of a type that it does not know, but passes over an EVENT_UPDATE of an
unknown kind. So each note is one of those.
"""

import struct
from typing import Any

from reperf.objects.build_id import RECORDED_SIZE, BuildId
from reperf.objects.fingerprint import Fingerprint
from reperf.objects.jit_files import (
    CapturedFile,
    JitFiles,
    MapNote,
    NewLines,
    SkippedLines,
    TickScale,
    WithheldMap,
    pack_times,
    unpack_times,
)
from reperf.perfdata.constants import RecordType
from reperf.perfdata.encoding import Encoder, terminated
from reperf.perfdata.records import Mmap
from reperf.text import decode_name
from reperf.tuples import NamedTuple

NOTE_KINDS = range(0x7270_0001, 0x7270_000B)
_FILE, _JIT_FILE, _JIT_BYTES, _TRAILER, _SHARED_RINGS = NOTE_KINDS[:5]
_MAP_NOTES = NOTE_KINDS[5:9]  # what a stream says of perf maps while they grow
_NEW_LINES, _STREAMS_MAPS, _WITHHELD_MAP, _SKIPPED_LINES = _MAP_NOTES
_CUT_SHORT = NOTE_KINDS[9]
JIT_NOTES = (_JIT_FILE, _JIT_BYTES, _TRAILER, *_MAP_NOTES)
TRAILER_SIZE = 32
_BODY_AT = 24  # after the header, the kind of update, and an event id of 0
_FILE_FIELDS = "iQQB20sQQqIIII"
_JIT_FIELDS = "iQQ4Q"
_LINES_FIELDS = "iQQQQ"  # process, since, and the sizes of the times, this piece and the rest
_SKIPPED_FIELDS = "iQQ"
_PIECE_SIZE = 60 << 10


class Place(NamedTuple):
    """Singles out one mapping record."""

    pid: int = 0
    time: int = 0
    start: int = 0


EVERY_PLACE = Place()


class FileNote(NamedTuple):
    """For the mappings that have this path and build id. A note for one place goes first."""

    path: str
    build_id: BuildId | None
    fingerprint: Fingerprint | None  # None if the file got away
    route: str = ""  # leads to the file while the recorder runs
    place: Place = EVERY_PLACE

    def encode(self, encoder: Encoder) -> bytes:
        digits = self.build_id.data[:RECORDED_SIZE] if self.build_id else b""
        fingerprint = self.fingerprint or bytes(len(Fingerprint._fields))
        fields = encoder.pack(_FILE_FIELDS, *self.place, len(digits), digits, *fingerprint)
        return _note(encoder, _FILE, fields + terminated(self.path, 1) + terminated(self.route))


def encode_captured(encoder: Encoder, file: CapturedFile) -> list[bytes]:
    """The file's description, and then its bytes."""
    fields = encoder.pack(_JIT_FIELDS, file.pid, file.until, file.inherited_size, *file.ticks)
    records = [_note(encoder, _JIT_FILE, fields + terminated(file.path))]
    for data in file.pieces:
        for start in range(0, len(data), _PIECE_SIZE):
            piece = data[start : start + _PIECE_SIZE]
            records.append(_note(encoder, _JIT_BYTES, encoder.words([len(piece)]) + piece))
    return records


def encode_streams_maps(encoder: Encoder) -> bytes:
    """Says that the lines of perf maps will come as they are written."""
    return _note(encoder, _STREAMS_MAPS, b"")


def encode_map_note(encoder: Encoder, note: MapNote) -> list[bytes]:
    if isinstance(note, WithheldMap):
        return [_note(encoder, _WITHHELD_MAP, encoder.words([note.pid]))]
    if isinstance(note, SkippedLines):
        return [_note(encoder, _SKIPPED_LINES, encoder.pack(_SKIPPED_FIELDS, *note))]
    return _encode_new_lines(encoder, note)


def _encode_new_lines(encoder: Encoder, lines: NewLines) -> list[bytes]:
    """Their times and then their text, in pieces."""
    times, records = pack_times(lines.times), []
    data = times + lines.text
    for start in range(0, len(data), _PIECE_SIZE):
        piece = data[start : start + _PIECE_SIZE]
        sizes = len(times), len(piece), len(data) - start - len(piece)
        fields = encoder.pack(_LINES_FIELDS, lines.pid, lines.since, *sizes)
        records.append(_note(encoder, _NEW_LINES, fields + piece))
    return records


def encode_trailer(encoder: Encoder, size: int) -> bytes:
    """Follows the `size` bytes of JIT files at the end of the records, and leads a reader to them.

    A header feature would be plainer, but `perf inject` crashes on one that it does not know.
    """
    return _note(encoder, _TRAILER, encoder.words([size]))


def encode_shared_rings(encoder: Encoder) -> bytes:
    """Says that the side band went through the rings of the samples."""
    return _note(encoder, _SHARED_RINGS, b"")


def encode_cut_short(encoder: Encoder) -> bytes:
    """Says that this is a copy of a recording that lacks its end."""
    return _note(encoder, _CUT_SHORT, b"")


def size_before_trailer(last_bytes: bytes, order: str) -> int:
    """0 if they are no trailer."""
    kind, update, size = struct.unpack(order + "I4xQ8xQ", last_bytes.ljust(TRAILER_SIZE))
    return int(size) if (kind, update) == (RecordType.EVENT_UPDATE, _TRAILER) else 0


def is_jit_note(record: bytes, order: str) -> bool:
    """Whether it is part of a JIT file, or the trailer."""
    return _kind_of(record, order) in JIT_NOTES


def is_map_note(record: bytes, order: str) -> bool:
    return _kind_of(record, order) in _MAP_NOTES


def place_of(record: bytes, order: str) -> Place | None:
    """If it is a note for one mapping record."""
    if _kind_of(record, order) != _FILE:
        return None
    place = Place(*struct.unpack_from(order + _FILE_FIELDS, record, _BODY_AT)[:3])
    return None if place == EVERY_PLACE else place


def _kind_of(record: bytes, order: str) -> int:
    kind, update = struct.unpack_from(order + "I4xQ", record.ljust(_BODY_AT))
    return int(update) if kind == RecordType.EVENT_UPDATE else 0


def _note(encoder: Encoder, kind: int, body: bytes) -> bytes:
    return encoder.record(RecordType.EVENT_UPDATE, encoder.words([kind, 0]) + body)


class Notes:
    def __init__(self, order: str) -> None:
        self._order = order
        self._files: dict[tuple[str, BuildId | None], dict[Place, FileNote]] = {}
        self._pieces: list[bytes | memoryview] = []  # of the latest JIT file
        self._line_pieces: list[bytes] = []
        self.jit_files = JitFiles()
        self.file_count = 0
        self.shares_rings = False
        self.was_cut_short = False

    def differs_by_place(self, mapping: Mmap) -> bool:
        return not self._files.get((mapping.path, mapping.build_id), {}).keys() <= {EVERY_PLACE}

    def file_of(self, mapping: Mmap, time: int) -> FileNote | None:
        notes = self._files.get((mapping.path, mapping.build_id))
        if notes is None:
            return None
        return notes.get(Place(mapping.pid, time, mapping.start)) or notes.get(EVERY_PLACE)

    def forget_place(self, mapping: Mmap, time: int) -> None:
        """For a reader that has applied this mapping, and may run for days."""
        if time and (notes := self._files.get((mapping.path, mapping.build_id))):
            notes.pop(Place(mapping.pid, time, mapping.start), None)

    def add(self, kind: int, record: bytes) -> None:
        """Raises struct.error if the record is short."""
        if kind == _FILE:
            fields, names = self._split(record, _FILE_FIELDS)
            place, (size, digits), checksums = Place(*fields[:3]), fields[3:5], fields[5:]
            path, _, route = names.partition(b"\0")
            note = FileNote(
                decode_name(path),
                BuildId(digits[:size]) if size else None,
                Fingerprint(*checksums) if any(checksums) else None,
                decode_name(route),
                place,
            )
            self._files.setdefault((note.path, note.build_id), {})[place] = note
            self.file_count += 1
        elif kind == _JIT_FILE:
            (pid, until, inherited_size, *ticks), name = self._split(record, _JIT_FIELDS)
            self._pieces, scale = [], TickScale(*ticks)
            self.jit_files.add(
                CapturedFile(pid, decode_name(name), until, self._pieces, inherited_size, scale)
            )
        elif kind == _JIT_BYTES:
            (size,) = struct.unpack_from(self._order + "Q", record, _BODY_AT)
            self._pieces.append(memoryview(record)[_BODY_AT + 8 :][:size])
        elif kind == _SHARED_RINGS:
            self.shares_rings = True
        elif kind == _CUT_SHORT:
            self.was_cut_short = True
        elif kind == _NEW_LINES:
            self._add_lines(record)
        elif kind == _STREAMS_MAPS:
            self.jit_files.is_streamed = True
        elif kind == _WITHHELD_MAP:
            (pid,), _ = self._split(record, "Q")
            self.jit_files.withhold(pid)
        elif kind == _SKIPPED_LINES:
            fields, _ = self._split(record, _SKIPPED_FIELDS)
            self.jit_files.new_lines.append(SkippedLines(*fields))

    def _add_lines(self, record: bytes) -> None:
        (pid, since, times_size, size, rest), piece = self._split(record, _LINES_FIELDS)
        self._line_pieces.append(piece[:size])
        if not rest:
            data, self._line_pieces = b"".join(self._line_pieces), []
            times = unpack_times(data[:times_size])
            self.jit_files.new_lines.append(NewLines(pid, since, data[times_size:], times))

    def _split(self, record: bytes, fields: str) -> tuple[tuple[Any, ...], bytes]:
        layout = struct.Struct(self._order + fields)
        return layout.unpack_from(record, _BODY_AT), record[_BODY_AT + layout.size :]
