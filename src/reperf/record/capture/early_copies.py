"""Holds small binaries in memory until it is known whether their process was sampled.

That takes up to a round. By then a brief program may have ended, and `cp` have overwritten it.
"""

from contextlib import suppress

from reperf.errors import ReperfError
from reperf.objects.fingerprint import Fingerprint
from reperf.objects.host import PACKAGED_FOLDERS
from reperf.record.capture.running_files import Binary, RunningFiles, check_unchanged, read_elf
from reperf.record.side_band import Mapping

_MAX_FILE_SIZE = 4 << 20  # the rings wait while it is read
_MAX_TOTAL_SIZE = 32 << 20


class EarlyCopies:
    def __init__(self, files: RunningFiles) -> None:
        self._files = files
        self._contents: dict[Fingerprint, bytes] = {}  # the oldest first
        self._size = 0
        self._tried: set[Fingerprint] = set()

    def add(self, binary: Binary, mapping: Mapping) -> None:
        """A mapping without a time is of a process that was running, and will hardly end now."""
        fingerprint = binary.fingerprint
        if (
            fingerprint in self._tried
            or not mapping.time
            or mapping.path.startswith(PACKAGED_FOLDERS)
        ):
            return
        self._tried.add(fingerprint)
        if fingerprint.size <= _MAX_FILE_SIZE and (file := self._files.open(binary, mapping)):
            with file, suppress(OSError, ReperfError):
                content = b"".join(read_elf(file, binary.member, mapping.path).chunks())
                check_unchanged(binary, file, mapping.path)
                self._contents[fingerprint] = content
                self._size += len(content)
        while self._size > _MAX_TOTAL_SIZE:
            self.take(next(iter(self._contents)))

    def take(self, fingerprint: Fingerprint) -> bytes:
        """Empty if it has no copy."""
        content = self._contents.pop(fingerprint, b"")
        self._size -= len(content)
        return content
