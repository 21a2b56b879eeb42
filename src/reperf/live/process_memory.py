"""Reads pages of running processes."""

import errno
import os

from reperf.kernel.targets import threads_of
from reperf.objects.identity import ProcessLife

PAGE_SIZE = 4096
TRAPS = b"\xcc" * PAGE_SIZE  # in place of a page that cannot be read


class ProcessMemory:
    """It keeps the last file open, since opening one takes longer than a read."""

    def __init__(self) -> None:
        self.refusing: set[ProcessLife] = set()  # the kernel may log each refusal
        self._tid = self._descriptor = -1

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        """An open file goes on showing the program that was there before an exec."""
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._tid = self._descriptor = -1

    def page(self, life: ProcessLife, start: int) -> bytes | None:
        """None if the process has ended. Once its first thread has, only the others show it."""
        if life in self.refusing:
            return TRAPS
        try:
            data = self._read(life.pid, start)
            if data is None and (threads := threads_of(life.pid)):
                return self._read(threads[-1], start)
        except PermissionError:
            self.refusing.add(life)
            return TRAPS
        return data

    def _read(self, tid: int, start: int) -> bytes | None:
        """None if that thread has ended."""
        try:
            if tid != self._tid:
                self.close()
                self._descriptor, self._tid = os.open(f"/proc/{tid}/mem", os.O_RDONLY), tid
            return os.pread(self._descriptor, PAGE_SIZE, start) or None
        except PermissionError:
            raise
        except OSError as error:
            return None if error.errno in (errno.ESRCH, errno.ENOENT) else TRAPS
