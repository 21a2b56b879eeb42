"""Holds a process's files open, so that they can be read after it has removed them or exited."""

import os
import stat
import weakref
from contextlib import suppress


class Descriptor:
    """It is closed when nothing refers to it."""

    def __init__(self, path: str, flags: int, folder: "Descriptor | None" = None) -> None:
        self.number: int = os.open(
            path, flags | os.O_NONBLOCK, dir_fd=folder.number if folder else None
        )
        weakref.finalize(self, os.close, self.number)


def open_file(path: str, folder: Descriptor | None = None, flags: int = 0) -> Descriptor | None:
    with suppress(OSError):
        if stat.S_ISREG(os.stat(path, dir_fd=folder.number if folder else None).st_mode):
            return Descriptor(path, os.O_RDONLY | flags, folder)
    return None
