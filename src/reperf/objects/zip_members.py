"""Libraries that are mapped straight from a zip file, as Android does from an APK."""

import os
import struct
from typing import BinaryIO

from reperf.errors import CorruptInput
from reperf.files import open_regular
from reperf.objects.elf.file import ElfFile
from reperf.tuples import NamedTuple

SEPARATOR = "!/"  # in the path of a member: base.apk!/lib/arm64-v8a/libapp.so
_LOCAL_HEADER = struct.Struct("<26xHH")  # the sizes of the name and the extra field that follow it


class Member(NamedTuple):
    name: str
    start: int
    size: int


def stored_members(file: BinaryIO) -> list[Member]:
    """Those that are not compressed and could hold a page. Empty if it is no zip file."""
    import zipfile

    members = []
    try:
        with zipfile.ZipFile(file) as archive:
            for entry in archive.infolist():
                if entry.compress_type == zipfile.ZIP_STORED and entry.file_size >= 4096:
                    header = os.pread(file.fileno(), _LOCAL_HEADER.size, entry.header_offset)
                    start = entry.header_offset + len(header) + sum(_LOCAL_HEADER.unpack(header))
                    members.append(Member(entry.filename, start, entry.file_size))
    except (zipfile.BadZipFile, OSError, ValueError, OverflowError, RuntimeError, struct.error):
        return []
    return members


def member_at(members: list[Member], offset: int) -> Member | None:
    return next((each for each in members if 0 <= offset - each.start < each.size), None)


class _MemberBytes:
    def __init__(self, file: BinaryIO, member: Member, origin: str) -> None:
        self._file = file
        self._start = member.start
        self._origin = origin
        self.size = member.size

    def read(self, offset: int, size: int) -> bytes:
        data = os.pread(self._file.fileno(), size, self._start + offset)
        if len(data) != size:
            raise CorruptInput(f"{self._origin}: the zip file is cut short")
        return data

    def hold_open(self) -> int:
        return -1


def member_elf(file: BinaryIO, member: Member, origin: str) -> ElfFile:
    """Reads through `file`, which must stay open."""
    return ElfFile(_MemberBytes(file, member, origin), origin)


def open_member(path: str) -> ElfFile:
    """Reads it whole. Raises OSError or CorruptInput."""
    archive, _, name = path.partition(SEPARATOR)
    with open_regular(archive) as file:
        for member in stored_members(file):
            if member.name == name:
                return ElfFile.from_bytes(b"".join(member_elf(file, member, path).chunks()), path)
    raise CorruptInput(f"{archive}: holds no uncompressed {name}")


def file_on_disk(path: str) -> str:
    """The zip file for a member of one, and else the path itself."""
    archive, separator, _ = path.partition(SEPARATOR)
    return archive if separator and os.path.isfile(archive) else path
