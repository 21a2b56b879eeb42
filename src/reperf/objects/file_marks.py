"""Tells a file that has grown from one that was written anew, as a JIT's files may be."""

import os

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
