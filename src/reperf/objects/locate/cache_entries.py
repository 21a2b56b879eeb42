"""Lists, measures and removes the entries of a build-id cache."""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from reperf.objects.build_id import BuildId
from reperf.objects.fingerprint import Fingerprint
from reperf.objects.locate.cache import (
    BINARY,
    COPIES,
    DEBUG,
    EXACT_NAME,
    LINKS,
    SYMBOLS,
    SYMBOLS_STAMP,
    VDSO,
    confined,
    copies_folder,
)
from reperf.tuples import NamedTuple

_LEAST_DIGITS = 16  # of an id in a folder that no link leads to
_ROLES = (BINARY, DEBUG, VDSO, SYMBOLS, SYMBOLS_STAMP, "probes")
_CACHED_NAME = re.compile("|".join([*_ROLES, EXACT_NAME.pattern, r"\.reperf-.*\.part"]))
_HEX = re.compile(r"(?:[0-9a-f]{2})+")


class Entry(NamedTuple):
    build_id: BuildId | None
    path: str
    folder: str  # or, from a perf before 4.8, the file itself


class CacheEntries:
    """Nothing is ever removed but on request."""

    def __init__(self, root: str) -> None:
        self.root = root

    def entries(self) -> list[Entry]:
        found = {entry for _, entry in self._links()} | set(self._copies())
        return sorted(found, key=lambda entry: (entry.path, entry.folder))

    def size(self) -> int:
        """In bytes. A file with several links counts once."""
        sizes = {}
        listed = {entry.folder for entry in self.entries()}
        for top in listed | {entry.folder for entry in self._unlinked(listed)}:
            inner = (os.path.join(at, name) for at, _, names in os.walk(top) for name in names)
            for path in [top] if os.path.isfile(top) else inner:
                with suppress(OSError):
                    status = os.lstat(path)
                    sizes[status.st_ino] = status.st_size
        return sum(sizes.values())

    def remove(self, build_id: BuildId) -> bool:
        """Whether it was there."""
        return bool(
            self._remove(lambda entry: bool(entry.build_id and build_id.matches(entry.build_id)))
        )

    def remove_copy(self, fingerprint: Fingerprint) -> list[Entry]:
        """Of a binary without a build id, which is kept by its content and not by its path."""
        folder = os.path.join(self.root, copies_folder(fingerprint))
        return self._remove(lambda entry: entry.folder == folder)

    def purge(self, path: str) -> list[Entry]:
        """Removes every version of `path`."""
        return self._remove(lambda entry: entry.path == path)

    def prune(self, seconds: float) -> list[Entry]:
        """Removes what was last added, or needed by a recording, longer ago than that."""
        limit = time.time() - seconds
        return self._remove(
            lambda entry: not os.path.exists(entry.folder) or os.path.getmtime(entry.folder) < limit
        )

    def empty(self) -> list[Entry]:
        """Removes every entry, but nothing else that the folder may hold."""
        removed = self._remove(lambda entry: True)
        shutil.rmtree(os.path.join(self.root, COPIES), ignore_errors=True)
        with suppress(OSError):  # perf leaves the folders of links that it has removed
            for name in os.listdir(os.path.join(self.root, LINKS)):
                _remove_empty_folders(os.path.join(self.root, LINKS, name), self.root)
        return removed

    def _remove(self, chosen: Callable[[Entry], bool]) -> list[Entry]:
        root = os.path.realpath(self.root)
        links = [pair for pair in self._links() if chosen(pair[1])]
        linked = {entry.folder for _, entry in self._links()}
        unlinked = (each for each in (*self._copies(), *self._unlinked(linked)) if chosen(each))
        removed = list(dict.fromkeys([*(entry for _, entry in links), *unlinked]))
        for link, _ in links:
            with suppress(FileNotFoundError):  # another process may be doing the same
                os.unlink(link)
            _remove_empty_folders(os.path.dirname(link), self.root)
        for entry in removed:
            target = os.path.realpath(entry.folder)
            if target.startswith(root + "/"):
                with suppress(FileNotFoundError):
                    (shutil.rmtree if os.path.isdir(target) else os.unlink)(target)
                _remove_empty_folders(os.path.dirname(target), root)
        return removed

    def _links(self) -> Iterator[tuple[str, Entry]]:
        top = os.path.join(self.root, LINKS)
        for first in os.listdir(top) if os.path.isdir(top) else ():
            for rest in os.listdir(os.path.join(top, first)) if _HEX.fullmatch(first) else ():
                link = os.path.join(top, first, rest)
                with suppress(OSError):  # it is no link, or it has just been removed
                    target = confined(os.readlink(link).removeprefix("../../"))
                    digits = os.path.basename(target)
                    if _HEX.fullmatch(digits) and digits.startswith(first + rest):
                        yield link, self._entry(target)

    def _unlinked(self, linked: set[str]) -> Iterator[Entry]:
        """Entries that no link leads to: perf makes one for each further path with one id."""
        for folder, _, names in os.walk(self.root):
            name = os.path.basename(folder)
            is_ours = bool(names) and all(map(_CACHED_NAME.fullmatch, names))
            is_entry = is_ours and len(name) >= _LEAST_DIGITS and _HEX.fullmatch(name)
            place = os.path.relpath(folder, self.root)
            if (
                is_entry
                and not place.startswith(COPIES)
                and self._entry(place).folder not in linked
            ):
                yield self._entry(place)

    def _entry(self, place: str) -> Entry:
        path, digits = os.path.split(place)
        path = path if path.startswith("[") else "/" + path
        return Entry(BuildId(bytes.fromhex(digits)), path, os.path.join(self.root, place))

    def _copies(self) -> Iterator[Entry]:
        top = os.path.join(self.root, COPIES)
        for digest in os.listdir(top) if os.path.isdir(top) else ():
            folder = os.path.join(top, digest)
            with suppress(OSError):
                names = [name for name in os.listdir(folder) if not EXACT_NAME.fullmatch(name)]
                yield Entry(None, min(names, default=digest), folder)


def _remove_empty_folders(folder: str, root: str) -> None:
    with suppress(OSError):
        while folder.startswith(root.rstrip("/") + "/"):
            os.rmdir(folder)
            folder = os.path.dirname(folder)
