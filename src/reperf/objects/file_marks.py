"""Tells a file that has grown from one that was written anew, as a JIT's files may be."""

import os

from reperf.files import open_regular
from reperf.objects.locate.search_paths import MAX_WHOLE_SIZE
from reperf.tuples import NamedTuple

_CHECKED_SIZE = 256


class FileMark(NamedTuple):
    """How far a file once went, and how that part ended."""

    size: int = 0
    last_bytes: bytes = b""

    def is_in(self, file: int) -> bool:
        size = len(self.last_bytes)
        return os.pread(file, size, self.size - size) == self.last_bytes

    def after(self, more: bytes) -> "FileMark":
        last_bytes = (self.last_bytes + more[-_CHECKED_SIZE:])[-_CHECKED_SIZE:]
        return FileMark(self.size + len(more), last_bytes)


def mark_at(file: int, size: int) -> FileMark:
    start = max(size - _CHECKED_SIZE, 0)
    return FileMark(start).after(os.pread(file, size - start, start))


class GrowingFile:
    """A live reader asks thousands of these in each round, and few have changed."""

    def __init__(self, path: str, mark: FileMark) -> None:
        self._path = path
        self._mark = mark
        self._last_state: tuple[int, int, int] | None = None

    def read_rest(self) -> bytes | None:
        """What follows the part that was taken, or nothing if it is unchanged since the last call.

        None if that cannot be told, as when the file was written anew or is gone.
        """
        try:
            status = os.stat(self._path)
            if (state := (status.st_ino, status.st_size, status.st_mtime_ns)) == self._last_state:
                return b""
            self._last_state = state
            with open_regular(self._path) as file:
                size = os.fstat(file.fileno()).st_size - self._mark.size
                if not (0 <= size <= MAX_WHOLE_SIZE and self._mark.is_in(file.fileno())):
                    return None
                return os.pread(file.fileno(), size, self._mark.size)
        except OSError:
            return None

    def take(self, part: bytes) -> None:
        self._mark = self._mark.after(part)
