"""Opens the file behind a mapping while its process lives, and takes its fingerprint.

A path says little: it may lie in a container, or name another file a moment later. So each file is
opened through the process that mapped it, and proved by its build id or its inode.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from reperf.errors import ReperfError
from reperf.files import open_regular
from reperf.objects import zip_members
from reperf.objects.build_id import BuildId
from reperf.objects.elf.file import MAGIC, ElfFile
from reperf.objects.fingerprint import Fingerprint, take_fingerprint
from reperf.objects.locate.originals import is_same_inode
from reperf.objects.zip_members import Member
from reperf.record.side_band import DELETED, Mapping
from reperf.tuples import NamedTuple

_MAX_HELD = 1024  # open files, and at most an eighth of those that we may have

_Version = tuple[int, int, int, int]  # a file's inode, size and times


class Binary(NamedTuple):
    build_id: BuildId | None
    fingerprint: Fingerprint
    device: int
    inode: int
    member: Member | None  # if it lies in a zip file


class Overwritten(Exception):
    """The file has been written since it was mapped, so what ran is gone."""


class RunningFiles:
    """Holds the latest binaries open, so that they outlast their process, name and container."""

    def __init__(self) -> None:
        self._binaries: dict[tuple[_Version, Member | None], Binary | None] = {}
        self._zip_files: dict[_Version, list[Member]] = {}
        self._proved: set[tuple[int, int, int]] = set()  # each inode, size and time of writing
        self._held: dict[Binary, BinaryIO] = {}

    def identify(self, mapping: Mapping, mapped_at_ns: int | None) -> Binary | None:
        """None if it is no ELF file, or out of reach. Raises Overwritten."""
        is_overwritten = False
        for route in routes_to(mapping):
            try:
                status = os.stat(route)
                if not (mapping.build_id or is_same_inode(mapping.inode, status)):
                    continue
                binary = self._examine(route, status, mapping)
            except OSError:
                continue
            if binary and mapping.build_id not in (None, binary.build_id):
                continue
            if binary and not _is_unchanged(binary, status):  # between our look and our reading
                is_overwritten = True
                continue
            is_by_name = route.endswith(mapping.path)
            if not (binary and mapped_at_ns and self._is_newer(status, mapped_at_ns, is_by_name)):
                if binary:
                    self._proved.add((status.st_ino, status.st_size, status.st_mtime_ns))
                return binary
            is_overwritten = True
        if is_overwritten:
            raise Overwritten
        return None

    def open(self, binary: Binary, mapping: Mapping) -> BinaryIO | None:
        """The caller closes it. None if it is gone."""
        if held := self._held.get(binary):
            return open(os.dup(held.fileno()), "rb")
        for route in routes_to(mapping):
            with suppress(OSError):
                if _is_unchanged(binary, os.stat(route)):
                    return open_regular(route)
        return None

    def route_to(self, binary: Binary) -> str:
        """A path by which a reader finds it while we run. Empty if there is none."""
        held = None if binary.member else self._held.get(binary)
        return f"/proc/{os.getpid()}/fd/{held.fileno()}" if held else ""

    def close(self) -> None:
        while self._held:
            self._held.popitem()[1].close()

    def _is_newer(self, status: os.stat_result, mapped_at_ns: int, is_by_name: bool) -> bool:
        """`mv` and `cp -p` show only in the change time, which a new link moves too."""
        is_known = (status.st_ino, status.st_size, status.st_mtime_ns) in self._proved
        written_at = status.st_ctime_ns if is_by_name and not is_known else status.st_mtime_ns
        return mapped_at_ns < written_at <= time.time_ns()

    def _examine(self, route: str, status: os.stat_result, mapping: Mapping) -> Binary | None:
        version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        member = zip_members.member_at(self._zip_files.get(version, []), mapping.offset)
        if (version, member) in self._binaries:
            return self._binaries[version, member]
        file, binary = open_regular(route), None
        try:
            if version not in self._zip_files and _may_be_zip(file):
                self._zip_files[version] = zip_members.stored_members(file)
                member = zip_members.member_at(self._zip_files[version], mapping.offset)
            with suppress(ReperfError):
                status, elf = os.fstat(file.fileno()), read_elf(file, member, route)
                fingerprint = take_fingerprint(elf, status, member.start if member else 0)
                binary = Binary(elf.build_id, fingerprint, status.st_dev, status.st_ino, member)
        finally:
            if binary is None or binary in self._held:
                file.close()
            else:
                self._hold(binary, file)
        self._binaries[version, member] = binary
        return binary

    def _hold(self, binary: Binary, file: BinaryIO) -> None:
        self._held[binary] = file
        if len(self._held) > min(_MAX_HELD, max(os.sysconf("SC_OPEN_MAX") // 8, 1)):
            self._held.pop(next(iter(self._held))).close()


def read_elf(file: BinaryIO, member: Member | None, origin: str) -> ElfFile:
    if member:
        return zip_members.member_elf(file, member, origin)
    return ElfFile.from_file(file, origin)


def check_unchanged(binary: Binary, file: BinaryIO, path: str) -> None:
    if not _is_unchanged(binary, os.fstat(file.fileno())):
        raise ReperfError(f"{path} was overwritten before it could be copied")


def _is_unchanged(binary: Binary, status: os.stat_result) -> bool:
    is_as_long = binary.member is not None or status.st_size == binary.fingerprint.size
    stamp = binary.inode, binary.fingerprint.modified_ns
    return is_as_long and (status.st_ino, status.st_mtime_ns) == stamp


def _may_be_zip(file: BinaryIO) -> bool:
    return os.pread(file.fileno(), len(MAGIC), 0).startswith((b"PK", b"#!"))


def routes_to(mapping: Mapping) -> Iterator[str]:
    """The paths that may lead to the mapped file."""
    if mapping.path.startswith("//") or not mapping.path.startswith("/"):  # //anon, [stack]
        return
    process = f"/proc/{mapping.pid}"
    yield f"{process}/root{mapping.path}"
    yield f"{process}/map_files/{mapping.start:x}-{mapping.start + mapping.size:x}"  # root only
    with suppress(OSError):
        if os.readlink(f"{process}/exe") in (mapping.path, mapping.path + DELETED):
            yield f"{process}/exe"
    yield mapping.path
