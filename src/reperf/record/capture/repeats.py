"""Describes a mapping like an earlier one of the same file, without parsing it.

A build maps the same few libraries thousands of times.
"""

import os
import struct

from reperf.record.capture.running_files import Binary
from reperf.record.side_band import FILE_OFFSET, PATH_OFFSET, path_end, time_in
from reperf.tuples import NamedTuple

_MAX_LOOKS = 4096
_HEADER_SIZE = 8
_PID = struct.Struct("=8xi")

_Version = tuple[int, int, int, int, int]  # a file's device, inode, size and times


class Look(NamedTuple):
    """What came of looking at the file of one mapping record."""

    described: bytes
    path: str  # as described
    binary: Binary | None  # if it is code that should be cached


class _Known:
    """A file that stayed as it was from one mapping until our look at it did so in between."""

    def __init__(self, look: Look, version: _Version | None, pid: int, since: int, until: int):
        self.look = look
        self.header = look.described[:_HEADER_SIZE]
        self.file_fields = look.described[FILE_OFFSET : path_end(look.described)]
        self.version = version
        self.pid = pid
        self.since = since
        self.until = until


class RepeatedMappings:
    """Each method takes an MMAP2 record, and the time by its clock before any look at the file."""

    def __init__(self) -> None:
        self._known: dict[bytes, _Known] = {}

    def add(self, record: bytes, now: int, look: Look, binary: Binary | None) -> None:
        if len(self._known) >= _MAX_LOOKS:
            self._known.clear()
        end, (pid,) = path_end(record), _PID.unpack_from(record)
        version = _version(pid, record) if binary else None
        if binary and version:
            stamp = binary.device, binary.inode, binary.fingerprint.modified_ns
            version = version if (version[0], version[1], version[3]) == stamp else None
        self._known[_key(record, end)] = _Known(look, version, pid, time_in(record[end:]), now)

    def recall(self, record: bytes, now: int) -> Look | None:
        """None if its file needs a look of its own."""
        end = path_end(record)
        known, sample_id = self._known.get(_key(record, end)), record[end:]
        if known is None or (time := time_in(sample_id)) < known.since:
            return None
        (pid,) = _PID.unpack_from(record)
        if pid != known.pid or time > known.until:
            if known.version is None or _version(pid, record) != known.version:
                return None
            known.pid, known.until = pid, now
        described = known.header + record[_HEADER_SIZE:FILE_OFFSET] + known.file_fields + sample_id
        return Look(described, known.look.path, known.look.binary)


def _key(record: bytes, end: int) -> bytes:
    return record[:_HEADER_SIZE] + record[FILE_OFFSET:end]


def _version(pid: int, record: bytes) -> _Version | None:
    """Of the file that the process has at that path or, once it is gone, that we have."""
    path = record[PATH_OFFSET : record.index(0, PATH_OFFSET)]
    for route in (b"/proc/%d/root%b" % (pid, path), path):
        try:
            status = os.stat(route)
        except OSError:
            continue
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None
