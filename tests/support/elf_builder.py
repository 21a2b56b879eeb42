"""Builds small ELF files in code, in any class and byte order.

    app = ElfBuilder(build_id=b"12345678").function("spin", at=0x1100, size=32)
    app.write(tmp_path / "app")

Addresses are link addresses. A loaded section lies at the file offset `address - base`, so with the
default base of 0 an address is its own offset. Functions get a `.text` that covers them, unless one
was added with `section`.
"""

import struct
import zlib
from pathlib import Path
from typing import NamedTuple

PROGBITS, SYMTAB, STRTAB, NOTE, NOBITS, DYNSYM = 1, 2, 3, 7, 8, 11
ALLOC, CODE, COMPRESSED = 0x2, 0x6, 0x800
LOCAL, GLOBAL, WEAK = 0, 1, 2
NOTYPE, OBJECT, FUNC, IFUNC = 0, 1, 2, 10
NOTES_AT = 0x200  # loaded sections must start at 0x400 or later


class _Section(NamedTuple):
    name: str
    data: bytes
    at: int = 0
    kind: int = PROGBITS
    flags: int = 0
    link: int = 0
    entry_size: int = 0


class _Symbol(NamedTuple):
    name: str
    at: int
    size: int
    binding: int
    kind: int
    dynamic: bool


class ElfBuilder:
    def __init__(
        self, *, build_id=None, bits=64, big_endian=False, machine=62, base=0, section_headers=True
    ):
        self.build_id = build_id
        self.bits = bits
        self.big_endian = big_endian
        self.machine = machine
        self.base = base
        self.section_headers = section_headers
        self._sections = []
        self._symbols = []

    def function(self, name, at, size=16, *, binding=GLOBAL, kind=FUNC, dynamic=False):
        """A symbol of `.symtab`, or with `dynamic` of `.dynsym`."""
        self._symbols.append(_Symbol(name, at, size, binding, kind, dynamic))
        return self

    def section(self, name, data, at=0, *, kind=PROGBITS, flags=None, compress=False):
        """A section with an address is loaded. `compress` packs it with zlib."""
        if flags is None:
            flags = 0 if not at else CODE if name.startswith((".text", ".plt")) else ALLOC
        if compress:
            header = self._pack("I4xQQ" if self.bits == 64 else "III", 1, len(data), 1)
            data, flags = header + zlib.compress(data), flags | COMPRESSED
        self._sections.append(_Section(name, bytes(data), at, kind, flags))
        return self

    def write(self, path):
        path = Path(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.build())
        return path

    def build(self):
        sections = self._all_sections()
        names, name_offsets = _string_table([section.name for section in sections] + [".shstrtab"])
        sections.append(_Section(".shstrtab", names, kind=STRTAB))
        loaded_size = max([0x400] + [s.at - self.base + len(s.data) for s in sections if s.at])
        image = bytearray(loaded_size)
        headers = [bytes(64 if self.bits == 64 else 40)]
        for section in sections[1:]:
            offset = section.at - self.base if section.at else len(image)
            image[offset : offset + len(section.data)] = section.data
            place = (section.at, offset, len(section.data), section.link, 0, 4, section.entry_size)
            kind = (name_offsets[section.name], section.kind, section.flags)
            headers.append(self._pack("IIWWWWIIWW", *kind, *place))
        image += bytes(-len(image) % 8)
        start = self._file_header(sections, loaded_size, len(image))
        image[: len(start)] = start
        return bytes(image) + (b"".join(headers) if self.section_headers else b"")

    def _pack(self, fields, *values):
        fields = fields.replace("W", "Q" if self.bits == 64 else "I")
        return struct.pack((">" if self.big_endian else "<") + fields, *values)

    def _all_sections(self):
        sections = [_Section("", b"", kind=0), *self._sections]
        if self.build_id:
            note = self._pack("III4s", 4, len(self.build_id), 3, b"GNU") + self.build_id
            note += bytes(-len(note) % 4)
            sections.append(_Section(".note.gnu.build-id", note, self.base + NOTES_AT, NOTE, ALLOC))
        if self._symbols and not any(section.name == ".text" for section in sections):
            start = min(symbol.at for symbol in self._symbols) & ~1
            end = max(symbol.at + symbol.size for symbol in self._symbols) + 0x100
            # Calls throughout, so that any address in it can be a return address.
            code = bytearray(b"\xe8" * (end - start))
            for symbol in self._symbols:  # a trap, so that its entry tells nothing of its frame
                if symbol.size:
                    code[symbol.at - start] = 0xCC
            sections.insert(1, _Section(".text", bytes(code), start, flags=CODE))
        tables = ((False, ".symtab", ".strtab", SYMTAB), (True, ".dynsym", ".dynstr", DYNSYM))
        for dynamic, table_name, strings_name, kind in tables:
            if symbols := [symbol for symbol in self._symbols if symbol.dynamic == dynamic]:
                strings, offsets = _string_table([symbol.name for symbol in symbols])
                rows = [self._symbol(symbol, offsets[symbol.name], sections) for symbol in symbols]
                table = bytes(len(rows[0])) + b"".join(rows)
                link = len(sections) + 1
                sections.append(_Section(table_name, table, 0, kind, 0, link, len(rows[0])))
                sections.append(_Section(strings_name, strings, kind=STRTAB))
        return sections

    def _symbol(self, symbol, name_offset, sections):
        homes = (n for n, s in enumerate(sections) if s.at and 0 <= symbol.at - s.at < len(s.data))
        home, info = next(homes, 0xFFF1), symbol.binding << 4 | symbol.kind
        if self.bits == 64:
            return self._pack("IBBHQQ", name_offset, info, 0, home, symbol.at, symbol.size)
        return self._pack("IIIBBH", name_offset, symbol.at, symbol.size, info, 0, home)

    def _file_header(self, sections, loaded_size, sections_at):
        segments = [self._segment(1, self.base, loaded_size)]
        kinds = {".note.gnu.build-id": 4, ".eh_frame_hdr": 0x6474E550, ".ARM.exidx": 0x70000001}
        for section in sections:
            if section.name in kinds and section.at:
                segments.append(self._segment(kinds[section.name], section.at, len(section.data)))
        identity = b"\x7fELF" + bytes([self.bits // 32, 1 + self.big_endian, 1]) + bytes(9)
        header_size, section_size = (64, 64) if self.bits == 64 else (52, 40)
        count = len(sections) if self.section_headers else 0
        kind = (2 if self.base else 3, self.machine, 1, 0)
        places = (header_size, sections_at if count else 0, 0, header_size)
        sizes = (len(segments[0]), len(segments), section_size, count, max(count - 1, 0))
        return identity + self._pack("HHIWWWIHHHHHH", *kind, *places, *sizes) + b"".join(segments)

    def _segment(self, kind, address, size):
        place = (address - self.base, address, address, size, size)
        flags, alignment = (5, 0x1000) if kind == 1 else (4, 4)
        if self.bits == 64:
            return self._pack("IIQQQQQQ", kind, flags, *place, alignment)
        return self._pack("IIIIIIII", kind, *place, flags, alignment)


def _string_table(names):
    table, offsets = bytearray(1), {"": 0}
    for name in names:
        if name not in offsets:
            offsets[name] = len(table)
            table += name.encode(errors="surrogateescape") + b"\0"
    return bytes(table), offsets
