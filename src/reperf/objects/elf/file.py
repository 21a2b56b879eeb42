"""An ELF file's headers and sections, in any class and byte order. Only what is asked is read."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from functools import cached_property
from typing import BinaryIO

from reperf.base.types import Buffer
from reperf.errors import CorruptInput, LimitExceeded
from reperf.objects.build_id import BuildId
from reperf.objects.elf.compression import INPUT_STEP, inflated, joined
from reperf.objects.elf.sources import InMemory, OnDisk, Opened, Source
from reperf.text import decode_name
from reperf.tuples import NamedTuple

MAGIC = b"\x7fELF"
ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
ELFOSABI_WASMTIME = 200
EM_386, EM_S390, EM_ARM, EM_X86_64, EM_AARCH64, EM_RISCV = 3, 22, 40, 62, 183, 243
PT_LOAD, PT_NOTE = 1, 4
PF_X = 1
SHT_SYMTAB, SHT_RELA, SHT_NOTE, SHT_NOBITS, SHT_REL, SHT_DYNSYM = 2, 4, 7, 8, 9, 11
SHF_ALLOC, SHF_EXECINSTR, SHF_COMPRESSED = 0x2, 0x4, 0x800
NT_GNU_BUILD_ID = 3

MAX_HEADERS = 250_000  # of sections, and of segments
MAX_NAME_SIZE = 1024  # a longer section name is cut
MAX_NOTES_SIZE = 1 << 20  # bytes searched for a build id
MAX_READ_SIZE = 4 << 30

_ESCAPE = 0xFFFF  # the true count or index is in the first section header
_CODECS = {1: "zlib", 2: "zstd"}
_GNU_COMPRESSED = ".zdebug"


class Section(NamedTuple):
    name: str  # .zdebug_x goes by the name .debug_x
    type: int
    flags: int
    address: int
    offset: int
    size: int  # in the file, so before decompression
    link: int
    info: int
    alignment: int
    entry_size: int
    compressed: bool


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    file_size: int
    memory_size: int
    alignment: int


class ElfFile:
    """Threads may share it. Damage raises `CorruptInput`."""

    def __init__(self, source: Source, path: str) -> None:
        self._source = source
        self.path = path
        self.size = source.size
        head = source.read(0, min(self.size, 64))
        if not head.startswith(MAGIC):
            raise CorruptInput(f"{path}: not an ELF file")
        if len(head) < 64 or head[4] not in (1, 2) or head[5] not in (1, 2):
            raise CorruptInput(f"{path}: the ELF header is damaged")
        self.bits = 32 * head[4]
        self.big_endian = head[5] == 2
        header: tuple[int, ...] = self.layout("HH4xWWWI2xHHHHH").unpack_from(head, 16)
        self.type, self.machine, self.entry, segments_at, sections_at, self.flags = header[:6]
        segment_size, segment_count, section_size, section_count, names_index = header[6:]
        try:
            self.sections = self._sections(sections_at, section_size, section_count, names_index)
        except CorruptInput:
            if not segment_count:
                raise
            self.sections = []  # a loader needs none, and some packers leave junk there
        if segment_count == _ESCAPE and self.sections:
            segment_count = self.sections[0].info
        self.segments = self._segments(segments_at, segment_size, segment_count)
        self.loads = [segment for segment in self.segments if segment.type == PT_LOAD]
        self.is_wasmtime = head[7] == ELFOSABI_WASMTIME
        if not self.segments and (self.is_wasmtime or self.type == ET_DYN):
            self._lay_out_as_in_file()
        self._by_name = {section.name: section for section in reversed(self.sections)}

    @classmethod
    def open(cls, path: str | os.PathLike[str], route: str = "") -> ElfFile:
        """Raises OSError for a path that is missing, or is no regular file."""
        return cls(OnDisk(os.fspath(path), route), os.fspath(path))

    @classmethod
    def from_file(cls, file: BinaryIO, origin: str) -> ElfFile:
        """Reads through `file`, which must stay open."""
        return cls(Opened(file, origin), origin)

    @classmethod
    def from_bytes(cls, data: Buffer, origin: str) -> ElfFile:
        return cls(InMemory(data), origin)

    def layout(self, fields: str) -> struct.Struct:
        """A `struct` format in this file's byte order, where W is an address-sized word."""
        order = ">" if self.big_endian else "<"
        return struct.Struct(order + fields.replace("W", "Q" if self.bits == 64 else "I"))

    def read(self, offset: int, size: int) -> bytes:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise CorruptInput(f"{self.path}+{offset:#x}: {size} bytes run past the end")
        if size > MAX_READ_SIZE:
            raise LimitExceeded(f"{self.path}: a section is over {MAX_READ_SIZE >> 30} GiB")
        return self._source.read(offset, size)

    def hold_open(self) -> int:
        """Makes reads cheaper. Returns a descriptor that lasts as long as this object, or -1."""
        return self._source.hold_open()

    def chunks(self) -> Iterator[bytes]:
        """The whole file, a piece at a time."""
        return self._pieces(0, self.size)

    def section(self, name: str) -> Section | None:
        return self._by_name.get(name)

    def has_data(self, name: str) -> bool:
        section = self.section(name)
        return section is not None and section.type != SHT_NOBITS and section.size > 0

    @property
    def has_code(self) -> bool:
        """False for a file of debug information alone."""
        text = self.section(".text")
        return text is None or text.type != SHT_NOBITS

    def section_data(self, name: str) -> Buffer | None:
        """The decompressed contents, read anew on each call. None if absent or NOBITS."""
        section = self.section(name)
        if section is None or section.type == SHT_NOBITS:
            return None
        return self.contents(section)

    def section_chunks(self, name: str) -> Iterator[bytes]:
        """The same bytes as `section_data`, for a section that is too large to hold."""
        section = self.section(name)
        if section is None or section.type == SHT_NOBITS:
            return iter(())
        if section.compressed:
            return self._inflated(section)
        return self._pieces(section.offset, section.offset + section.size)

    def contents(self, section: Section) -> bytes | bytearray:
        if section.type == SHT_NOBITS:
            return b""
        if section.compressed:
            return joined(self._inflated(section))
        return self.read(section.offset, section.size)

    def _inflated(self, section: Section) -> Iterator[bytes]:
        origin = f"{self.path}: {section.name}"
        if section.flags & SHF_COMPRESSED:
            header, codecs = self.layout("I4xQ8x" if self.bits == 64 else "II4x"), _CODECS
        else:
            header, codecs = struct.Struct(">IQ"), {int.from_bytes(b"ZLIB"): "zlib"}
        if not header.size <= section.size <= self.size - section.offset:
            raise CorruptInput(f"{origin}: the section is cut short")
        codec, size = header.unpack(self.read(section.offset, header.size))
        if codec not in codecs:
            raise CorruptInput(f"{origin}: unknown compression type {codec}")
        packed = self._pieces(section.offset + header.size, section.offset + section.size)
        return inflated(codecs[codec], packed, section.size, origin, size)

    def _pieces(self, start: int, end: int) -> Iterator[bytes]:
        for offset in range(start, end, INPUT_STEP):
            yield self.read(offset, min(INPUT_STEP, end - offset))

    def link_address(self, file_offset: int) -> int | None:
        for segment in self.loads:
            if 0 <= file_offset - segment.offset < segment.file_size:
                return segment.address + file_offset - segment.offset
        return None

    def file_offset(self, link_address: int) -> int | None:
        for segment in self.loads:
            if 0 <= link_address - segment.address < segment.file_size:
                return segment.offset + link_address - segment.address
        return None

    @cached_property
    def build_id(self) -> BuildId | None:
        # Sections come first: the program headers of a debug file may point at the wrong bytes.
        areas = [(s.offset, s.size, s.alignment) for s in self.sections if s.type == SHT_NOTE]
        areas += [(s.offset, s.file_size, s.alignment) for s in self.segments if s.type == PT_NOTE]
        budget = 4 * MAX_NOTES_SIZE
        for offset, size, alignment in areas:
            size = min(size, MAX_NOTES_SIZE, self.size - offset, budget)
            if size > 0:
                budget -= max(size, 4096)
                notes = self.read(offset, size)
                if found := build_id_in_notes(notes, self.big_endian, 8 if alignment == 8 else 4):
                    return found
        return None

    def _lay_out_as_in_file(self) -> None:
        """For code without program headers: wasmtime's, and that of `perf inject --jit` before 6.1.

        Wasmtime gives every section the address 0, and maps the file as it is.
        """
        text = next((section for section in self.sections if section.name == ".text"), None)
        if text is None or text.type == SHT_NOBITS:
            return
        self.loads = [Segment(PT_LOAD, PF_X, text.offset, text.address, text.size, text.size, 1)]
        shift = text.address - text.offset
        self.sections = [
            section._replace(address=(section.offset + shift) % 2**self.bits)
            if section.name == ".eh_frame"
            else section
            for section in self.sections
        ]

    def _rows(self, fields: str, offset: int, stride: int, count: int) -> list[tuple[int, ...]]:
        layout = self.layout(fields)
        if count > MAX_HEADERS:
            raise LimitExceeded(f"{self.path}: over {MAX_HEADERS} sections or segments")
        if count and stride != layout.size:
            raise CorruptInput(f"{self.path}: headers of {stride} bytes, not {layout.size}")
        return list(layout.iter_unpack(self.read(offset, stride * count))) if count else []

    def _segments(self, offset: int, stride: int, count: int) -> list[Segment]:
        if self.bits == 64:
            return [Segment(*row) for row in self._rows("IIQQ8xQQQ", offset, stride, count)]
        rows = self._rows("III4xIIII", offset, stride, count)
        return [Segment(row[0], row[5], row[1], row[2], row[3], row[4], row[6]) for row in rows]

    def _sections(self, offset: int, stride: int, count: int, names_index: int) -> list[Section]:
        if not offset:
            return []
        fields = "IIWWWWIIWW"
        if count == 0 or names_index == _ESCAPE:
            (first,) = self._rows(fields, offset, stride, 1)
            count = count or first[5]
            names_index = first[6] if names_index == _ESCAPE else names_index
        rows = self._rows(fields, offset, stride, count)
        names_at, names_size = rows[names_index][4:6] if 0 < names_index < count else (0, 0)
        names = self.read(names_at, min(names_size, MAX_NAME_SIZE * count))
        sections = []
        for name_at, kind, flags, *others in rows:
            name = decode_name(names[name_at : name_at + MAX_NAME_SIZE])
            compressed = bool(flags & SHF_COMPRESSED)
            if name.startswith(_GNU_COMPRESSED):
                name, compressed = ".debug" + name.removeprefix(_GNU_COMPRESSED), True
            sections.append(Section._make((name, kind, flags, *others, compressed)))
        return sections


def build_id_in_notes(notes: bytes, big_endian: bool, alignment: int = 4) -> BuildId | None:
    """Searches ELF notes, from a file or from /sys/kernel/notes."""
    for owner, kind, body in notes_in(notes, big_endian, alignment):
        if (owner, kind) == (b"GNU\0", NT_GNU_BUILD_ID) and body:
            return BuildId(body)
    return None


def notes_in(
    notes: bytes, big_endian: bool, alignment: int = 4
) -> Iterator[tuple[bytes, int, bytes]]:
    """Each note's owner, type and body, up to the first that is cut short."""
    header = struct.Struct(">III" if big_endian else "<III")
    position = 0
    while position + header.size <= len(notes):
        name_size, size, kind = header.unpack_from(notes, position)
        name_at = position + header.size
        start = -(-(name_at + name_size) // alignment) * alignment
        if start + size > len(notes):
            return
        yield notes[name_at : name_at + name_size], kind, notes[start : start + size]
        position = -(-(start + size) // alignment) * alignment
