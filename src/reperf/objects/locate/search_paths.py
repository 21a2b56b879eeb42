"""The places where a file may be, in the order that they are tried."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import count, takewhile
from typing import BinaryIO

from reperf.errors import LimitExceeded, UsageError
from reperf.files import open_regular
from reperf.objects.build_id import BuildId
from reperf.objects.bundle.layout import files_folder
from reperf.objects.bundle.manifest import read_manifest
from reperf.objects.host import is_another_machine
from reperf.objects.identity import ObjectRef, RecordedHost
from reperf.objects.locate.cache import (
    BINARY,
    DEBUG,
    BuildIdCache,
    confined,
    entry_folder,
    exact_name,
    id_path,
)
from reperf.objects.options import SymbolOptions

DEBUG_ROOT = "/usr/lib/debug"
MAX_LINKS = 40
MAX_WHOLE_SIZE = 512 << 20  # of kallsyms, a perf map or a compressed module


class SearchPaths:
    def __init__(self, options: SymbolOptions, host: RecordedHost) -> None:
        self.ended_at = host.ended_at  # the recording, by the wall clock
        self._bundle = options.bundle
        self.manifest = read_manifest(options.bundle, options.bundle) if options.bundle else None
        self.symfs, self._is_flat = _split_symfs(options.symfs)
        # Whether the inodes and times of this machine's files can speak against them.
        self.is_own_machine = not (is_another_machine(host) or self.symfs)
        self._caches = [BuildIdCache(options.buildid_dir)]
        if options.bundle:
            self._caches.insert(0, BuildIdCache(options.bundle))
        if self.symfs and (cache := inside(self.symfs, ".debug")):
            self._caches.append(BuildIdCache(cache))

    @property
    def trusts_own_paths(self) -> bool:
        """Whether a file that we cannot verify may be taken from where the recording saw it."""
        return self.symfs is not None or self.checks_own_files

    @property
    def checks_own_files(self) -> bool:
        """Whether the inodes and times of this machine's files can speak for them."""
        # Our own bundles hold every file that could be trusted when they were packed.
        return self.is_own_machine and self.manifest is None

    def is_bundled(self, path: str) -> bool:
        return self._bundle is not None and path.startswith(os.path.join(self._bundle, ""))

    def was_missing(self, ref: ObjectRef) -> bool:
        """Whether the bundle was packed without any binary of this path."""
        if not (self._bundle and self.manifest and ref.build_id):
            return False
        own = os.path.join(self._bundle, entry_folder(ref.path, ref.build_id))
        # The recorder may have kept a later build with the same path and id.
        has_own = os.path.isfile(f"{own}/{BINARY}") and not (ref.mapped and ref.mapped.got_away)
        return ref.path in self.manifest.missing and not has_own

    def own_debug_files(self, ref: ObjectRef, build_id: BuildId) -> Iterator[str]:
        """Where a bundle has this object's, if another build with the id took the usual place."""
        if self._bundle:
            if ref.fingerprint:
                name = os.path.join(id_path(build_id), exact_name(ref.fingerprint, DEBUG))
            else:
                name = os.path.join(entry_folder(ref.path, build_id), DEBUG)
            yield from filter(os.path.isfile, [os.path.join(self._bundle, name)])

    def exact_copies(self, ref: ObjectRef) -> Iterator[str]:
        """What was kept of the very file that the recording has a fingerprint of."""
        if ref.fingerprint:
            for cache in self._caches:
                yield from cache.find_exact(ref.build_id, ref.fingerprint)

    def cached_binaries(self, ref: ObjectRef) -> Iterator[str]:
        """Every cached file that may be this object's binary."""
        for cache in self._caches:
            yield from cache.find_builds(ref.path, ref.build_id, ref.fingerprint)

    def cached(self, build_id: BuildId | None, role: str) -> Iterator[str]:
        if build_id:
            for cache in self._caches:
                yield from cache.find(build_id, role)

    def bundled(self, path: str) -> Iterator[str]:
        if bundle := self._bundle:
            copies = (os.path.join(bundle, files_folder(n), confined(path)) for n in count(1))
            yield from takewhile(os.path.lexists, copies)

    def recorded(self, path: str, verifiable: bool = True) -> Iterator[str]:
        """For a path of the recorded machine. With --symfs, nothing outside that folder."""
        yield from self.bundled(path)
        if self.symfs:
            flat = os.path.basename(path)
            names = [flat] if self._is_flat else [path, flat] if verifiable else [path]
            yield from filter(None, (inside(self.symfs, name) for name in names))
        elif os.path.isabs(path) and (verifiable or self.trusts_own_paths):
            yield path

    def by_id(self, build_id: BuildId | None) -> Iterator[str]:
        """The debug files of the distribution: those under --symfs, then this machine's."""
        for spelling in build_id.spellings() if build_id else ():
            path = f"{DEBUG_ROOT}/{id_path(spelling)}.debug"
            if self.symfs and (under_symfs := inside(self.symfs, path)):
                yield under_symfs
            yield path


def _split_symfs(flag: str | None) -> tuple[str | None, bool]:
    if not flag:
        return None, False
    folder, _, layout = flag.rpartition(",")
    if layout not in ("flat", "hierarchy") or os.path.isdir(flag):
        folder, layout = flag, "hierarchy"
    if not os.path.isdir(folder):
        raise UsageError(f"--symfs {folder}: no such folder")
    return os.path.abspath(folder), layout == "flat"


def inside(root: str, path: str) -> str | None:
    """Resolves `path` as if `root` were /, so that neither `..` nor a link leads out of it."""
    done: list[str] = []
    pending = path.split("/")[::-1]
    links = 0
    while pending:
        name = pending.pop()
        if name == "..":
            del done[-1:]
        elif name not in ("", "."):
            try:
                target = os.readlink(os.path.join(root, *done, name))
            except OSError:
                done.append(name)
                continue
            links += 1
            if links > MAX_LINKS:
                return None
            if target.startswith("/"):
                done.clear()
                target = target.removeprefix(root + "/")
            pending += target.split("/")[::-1]
    return os.path.join(root, *done)


def read_whole(path: str) -> bytes:
    with open_regular(path) as file:
        return read_limited(file, path)


def plain_lines(text: bytes) -> bytes:
    """With no byte order mark, and with a line feed for any line ending."""
    text = text.removeprefix(BOM_UTF8)
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def whole_lines(text: bytes) -> bytes:
    return text[: text.rfind(b"\n") + 1]


def read_limited(file: BinaryIO, path: str) -> bytes:
    """Does not rely on the size that the file reports: those in /proc report none."""
    size = os.fstat(file.fileno()).st_size
    chunks: list[bytes] = []
    total = 0
    while max(size, total) <= MAX_WHOLE_SIZE:
        if not (chunk := file.read(max(size - total, 8 << 20))):
            return b"".join(chunks)
        chunks.append(chunk)
        total += len(chunk)
    raise LimitExceeded(f"{path}: is over {MAX_WHOLE_SIZE >> 20} MiB")
