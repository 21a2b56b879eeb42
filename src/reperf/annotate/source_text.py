"""The text of the source files that debug information names."""

import logging
import math
import os
from codecs import BOM_UTF8

from reperf.files import open_regular
from reperf.objects.code import CodeObject
from reperf.objects.locate.search_paths import SearchPaths
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

MAX_SOURCE_SIZE = 64 << 20
_PACKAGED_SOURCES = ("/usr/src/", "/usr/include/")  # people install these after recording
_WITHHELD = "%s is newer than its binary, so its text is left out; --prefix / shows it anyway"
_VOUCHED_FOR = "%s is newer than its binary, so its lines may have moved"


class SourceRoot(NamedTuple):
    """Moves recorded paths: `strip` leading folders go, and `prefix` takes their place."""

    prefix: str | None = None
    strip: int = 0


class SourceFiles:
    def __init__(self, search_paths: SearchPaths, root: SourceRoot) -> None:
        self._search_paths = search_paths
        self._root = root
        self._lines: dict[tuple[str, float], list[bytes]] = {}
        self._has_warned = False

    @staticmethod
    def build_time(code: CodeObject) -> float:
        """Unknown counts as the end of time, so that no source file seems newer."""
        if code.ref.fingerprint:
            return code.ref.fingerprint.modified_ns / 1e9
        mapped_at = code.ref.mapped.mapped_at if code.ref.mapped else math.inf
        binary = code.binary()
        try:
            return min(os.path.getmtime(binary.path), mapped_at) if binary else math.inf
        except OSError:
            return mapped_at

    def line(self, path: str, number: int, built_at: float) -> str:
        """Empty if it is not found. `built_at` is when the code was made, as a file time."""
        if (path, built_at) not in self._lines:
            self._lines[path, built_at] = self._read(path, built_at)
        lines = self._lines[path, built_at]
        text = lines[number - 1] if 0 < number <= len(lines) else b""
        return text.decode(errors="surrogateescape").strip().expandtabs(4)

    def _read(self, path: str, built_at: float) -> list[bytes]:
        for candidate in self._candidates(path):
            try:
                with open_regular(candidate) as file:
                    status = os.fstat(file.fileno())
                    # Only the stated size: a file in /proc states none, and a read may block.
                    data = file.read(min(status.st_size, MAX_SOURCE_SIZE))
            except OSError as error:
                log.debug("no source text: %s: %s", candidate, error.strerror)
                continue
            if status.st_mtime > built_at or self._was_swapped(candidate, status):
                if self._root.prefix is None and candidate == path:
                    self._warn_once(_WITHHELD, candidate)
                    continue
                self._warn_once(_VOUCHED_FOR, candidate)
            return data.removeprefix(BOM_UTF8).splitlines()
        return []

    def _was_swapped(self, path: str, status: os.stat_result) -> bool:
        """`mv`, `cp -p` and `tar` bring an old time along, and show only in the change time."""
        is_own = self._search_paths.checks_own_files and not path.startswith(_PACKAGED_SOURCES)
        return is_own and status.st_ctime > (self._search_paths.ended_at or math.inf)

    def _warn_once(self, message: str, path: str) -> None:
        if not self._has_warned:
            log.warning(message, path)
        self._has_warned = True

    def _candidates(self, path: str) -> list[str]:
        if self._root.prefix is None:
            # Under --symfs, a file that only shares its last name would be a wild guess.
            return list(
                self._search_paths.recorded(path, verifiable=self._search_paths.symfs is None)
            )
        *folders, name = os.path.normpath(path).lstrip("/").split("/")
        kept = [folder for folder in folders[self._root.strip :] if folder != ".."]
        return [os.path.join(self._root.prefix, *kept, name)]
