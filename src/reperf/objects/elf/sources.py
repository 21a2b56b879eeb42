"""Where an ELF file's bytes come from: memory, an open file or a path."""

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Lock
from typing import BinaryIO, Protocol

from reperf.base.types import Buffer
from reperf.errors import CorruptInput
from reperf.files import regular_descriptor

_LARGEST_READ = 1 << 30  # Linux reads less than 2 GiB in one call
MOST_HELD_OPEN = 16

_held_open: "weakref.WeakSet[OnDisk]" = weakref.WeakSet()
_holding = Lock()


class Source(Protocol):
    size: int

    def read(self, offset: int, size: int) -> bytes: ...

    def hold_open(self) -> int: ...


class InMemory:
    def __init__(self, data: Buffer) -> None:
        self._data = data
        self.size = len(data)

    def read(self, offset: int, size: int) -> bytes:
        return bytes(self._data[offset : offset + size])

    def hold_open(self) -> int:
        return -1


class Opened:
    def __init__(self, file: BinaryIO, origin: str) -> None:
        self._file = file
        self._origin = origin
        self._version = _version(file.fileno())
        self.size = self._version[0]

    def read(self, offset: int, size: int) -> bytes:
        data = _read(self._file.fileno(), offset, size)
        if len(data) != size or _version(self._file.fileno()) != self._version:
            raise CorruptInput(f"{self._origin}: the file changed while it was being read")
        return data

    def hold_open(self) -> int:
        return -1  # its owner may close it at any time


class OnDisk:
    """Opens the file for each read, unless it is one of the few that we can afford to hold open."""

    def __init__(self, path: str, route: str = "") -> None:
        """`route` leads to the same file, for a while at least, if `path` ceases to."""
        self._path, self._route = path, ""
        self._held = -1
        with self._opened() as descriptor:
            self._version = _version(descriptor)
        self._route = route
        self.size = self._version[0]

    def hold_open(self) -> int:
        with _holding, suppress(OSError):
            if self._held < 0 and len(_held_open) < MOST_HELD_OPEN:
                self._held = self._open()
                weakref.finalize(self, os.close, self._held)
                _held_open.add(self)
        return self._held

    def read(self, offset: int, size: int) -> bytes:
        try:
            if self._held >= 0:
                return self._read_from(self._held, offset, size)
            with self._opened() as descriptor:
                return self._read_from(descriptor, offset, size)
        except OSError as error:
            raise CorruptInput(f"{self._path}: {error.strerror}") from error

    def _read_from(self, descriptor: int, offset: int, size: int) -> bytes:
        data = _read(descriptor, offset, size)
        if len(data) != size or _version(descriptor) != self._version:
            raise CorruptInput(f"{self._path}: the file changed while it was being read")
        return data

    def _open(self) -> int:
        for path in (self._path, self._route) if self._route else ():
            with suppress(OSError):
                if _version(path) == self._version:
                    return regular_descriptor(path)
        return regular_descriptor(self._path)

    @contextmanager
    def _opened(self) -> Iterator[int]:
        descriptor = self._open()
        try:
            yield descriptor
        finally:
            os.close(descriptor)


def _version(file: int | str) -> tuple[int, int, int]:
    status = os.stat(file)
    return status.st_size, status.st_ino, status.st_mtime_ns


def _read(descriptor: int, offset: int, size: int) -> bytes:
    end = offset + size
    starts = range(offset, end, _LARGEST_READ)
    return b"".join([os.pread(descriptor, min(_LARGEST_READ, end - at), at) for at in starts])
