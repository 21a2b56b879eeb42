"""The build-id cache, in the layout of perf's ~/.debug, so that each tool finds the other's files.

PATH/ID/elf (or debug, vdso, kallsyms)
.build-id/xx/yyyy -> ../../PATH/ID

One id may stand for several builds, so `record` also keeps each file that ran under the key of its
fingerprint. That is a hard link to `elf` wherever the two are equal.

PATH/ID/elf.KEY
.no-build-id/DIGEST/elf.KEY
"""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from reperf.errors import ReperfError
from reperf.files import atomic_output, is_same_file, open_regular, replacing
from reperf.objects.build_id import RECORDED_SIZE, BuildId
from reperf.objects.elf.file import ElfFile
from reperf.objects.fingerprint import Fingerprint, difference_between, take_fingerprint
from reperf.tuples import NamedTuple

LINKS = ".build-id"
COPIES = ".no-build-id"  # what `record` saved of binaries without an id; they never change
KERNEL_NAME = "[kernel.kallsyms]"
VDSO_NAME = "[vdso]"
BINARY, DEBUG, VDSO, SYMBOLS = "elf", "debug", "vdso", "kallsyms"
SYMBOLS_STAMP = (
    "boot"  # tells `record` whether the kallsyms beside it is that of the running kernel
)

_STEP = 1 << 20
EXACT_NAME = re.compile(BINARY + r"\.[0-9a-f]{16}")


class Part(NamedTuple):
    """One file of a cache or a bundle. Without a build id it is known by its path alone."""

    path: str  # as recorded
    build_id: BuildId | None
    role: str
    size: int
    chunks: Callable[[], Iterable[bytes]]
    modified_ns: int = 0  # a binary keeps its time, by which annotate judges its sources

    @classmethod
    def of_elf(cls, path: str, build_id: BuildId | None, role: str, file: ElfFile) -> "Part":
        modified_ns = os.stat(file.path).st_mtime_ns if os.path.isfile(file.path) else 0
        return cls(path, build_id, role, file.size, file.chunks, modified_ns)

    @classmethod
    def of_path(cls, path: str, build_id: BuildId | None, role: str, source: str) -> "Part":
        """The file as long as it is now: a JIT may still be adding to it."""
        size = os.path.getsize(source)

        def chunks() -> Iterator[bytes]:
            with open_regular(source) as file:
                for start in range(0, size, _STEP):
                    yield file.read(min(_STEP, size - start))

        return cls(path, build_id, role, size, chunks)

    @classmethod
    def of_bytes(cls, path: str, build_id: BuildId | None, role: str, data: bytes) -> "Part":
        return cls(path, build_id, role, len(data), lambda: [data])


def confined(path: str) -> str:
    """`path` as a relative one that cannot climb out of the folder that it is joined to."""
    return os.path.normpath("/" + path).lstrip("/")


def id_path(build_id: BuildId) -> str:
    digits = build_id.data.hex()
    return f"{LINKS}/{digits[:2]}/{digits[2:]}"


def entry_folder(path: str, build_id: BuildId) -> str:
    return os.path.join(confined(path), build_id.data.hex())


def exact_name(fingerprint: Fingerprint, role: str = BINARY) -> str:
    return f"{role}.{fingerprint.key:016x}"


def copies_folder(fingerprint: Fingerprint) -> str:
    """For a binary without a build id."""
    return os.path.join(COPIES, fingerprint.digest)


def entry_links(path: str, build_id: BuildId) -> dict[str, str]:
    """Each link with its target. A long id is also found by the prefix that a recording holds."""
    spellings = (build_id, BuildId(build_id.data[:RECORDED_SIZE]))
    return {id_path(spelling): f"../../{entry_folder(path, build_id)}" for spelling in spellings}


class BuildIdCache:
    """Processes may share a cache: each file appears whole or not at all."""

    def __init__(self, root: str | None = None) -> None:
        self.root = root or os.environ.get("PERF_BUILDID_DIR") or os.path.expanduser("~/.debug")

    def find(self, build_id: BuildId, role: str) -> Iterator[str]:
        """The paths of the files kept under this id. The caller judges what is in them."""
        for spelling in build_id.spellings():
            link = os.path.join(self.root, id_path(spelling))
            # Before perf 4.8 the link led to the file itself.
            path = link if os.path.isfile(link) else os.path.join(link, role)
            if os.path.isfile(path):
                yield path

    def find_exact(self, build_id: BuildId | None, fingerprint: Fingerprint) -> Iterator[str]:
        folder = id_path(build_id) if build_id else copies_folder(fingerprint)
        if os.path.isfile(path := os.path.join(self.root, folder, exact_name(fingerprint))):
            yield path

    def find_builds(
        self, path: str, build_id: BuildId | None, fingerprint: Fingerprint | None
    ) -> Iterator[str]:
        """The binaries that may be the one at `path`, the likeliest first."""
        if build_id:
            # perf keeps a file for each path, though the id leads only to the first.
            own = os.path.join(self.root, entry_folder(path, build_id), BINARY)
            yield from filter(os.path.isfile, [own])
            yield from self.find(build_id, BINARY)
        if fingerprint:
            folder = id_path(build_id) if build_id else copies_folder(fingerprint)
            yield from _exact_files(os.path.join(self.root, folder))

    def holds(self, build_id: BuildId) -> bool:
        return any(any(self.find(build_id, role)) for role in (BINARY, VDSO, SYMBOLS))

    def add_file(self, file: ElfFile, path: str, replace: bool = False) -> BuildId:
        """Keeps `file` as the one that recordings call `path`."""
        if file.build_id is None:
            raise ReperfError(f"{file.path}: has no build id (link it with -Wl,--build-id)")
        role = VDSO if path.startswith("[vdso") else BINARY if file.has_code else DEBUG
        part = Part.of_elf(path, file.build_id, role, file)
        kept = next(self.find(file.build_id, role), None)
        if replace or kept is None or _is_better(file, kept):
            self.add(part, file.build_id)
        elif role == BINARY and difference_between(ElfFile.open(kept), file):
            self.add_exact(file, path, take_fingerprint(file, os.stat(file.path)), lambda: None)
        else:
            os.utime(os.path.dirname(kept))
        return file.build_id

    def add(self, part: Part, build_id: BuildId) -> None:
        """Copies, since a hard link would change when somebody overwrites the original."""
        folder = self._make_folder(part.path, build_id)
        mode = 0o600 if part.role in (SYMBOLS, SYMBOLS_STAMP) else 0o700
        _make_way(os.path.join(folder, part.role))
        with atomic_output(os.path.join(folder, part.role), mode) as output:
            output.writelines(part.chunks())
        if part.modified_ns:
            os.utime(os.path.join(folder, part.role), ns=(time.time_ns(), part.modified_ns))
        self._link(part.path, build_id)

    def add_exact(
        self, file: ElfFile, path: str, fingerprint: Fingerprint, verify: Callable[[], None]
    ) -> None:
        """Keeps a binary that ran. `verify` raises if it has changed since its fingerprint."""
        if file.build_id:
            folder, usual_name = self._make_folder(path, file.build_id), BINARY
        else:
            os.makedirs(self.root, mode=0o700, exist_ok=True)
            folder = os.path.join(self.root, copies_folder(fingerprint))
            usual_name = os.path.basename(path)
            os.makedirs(folder, exist_ok=True)
        exact, usual = (
            os.path.join(folder, name) for name in (exact_name(fingerprint), usual_name)
        )
        _make_way(exact)
        _make_way(usual)
        was_usual = is_same_file(usual, exact)
        if not is_exact_copy(exact, fingerprint):
            # A file of perf's with a second link is the original, which may yet be overwritten.
            others = [*_exact_files(folder), *filter(_has_one_link, [usual])]
            if twin := next((other for other in others if _has_bytes_of(other, file)), None):
                _place(exact, partial(os.link, twin))
            else:
                with atomic_output(exact, 0o700) as output:
                    output.writelines(file.chunks())
                    verify()
            os.utime(exact, ns=(time.time_ns(), fingerprint.modified_ns))
        if not is_same_file(usual, exact) and (was_usual or _is_better(file, usual)):
            _place(usual, partial(os.link, exact))
        os.utime(folder)  # its age counts from the last recording that needed it
        if file.build_id:
            self._link(path, file.build_id)

    def _make_folder(self, path: str, build_id: BuildId) -> str:
        """That of an earlier path with this id, so as to stay with a debug file that is there."""
        os.makedirs(self.root, mode=0o700, exist_ok=True)
        link = os.path.join(self.root, id_path(build_id))
        if os.path.isdir(link):
            return link
        folder = os.path.join(self.root, entry_folder(path, build_id))
        if os.path.isfile(folder):  # as perf before 4.8 kept it
            os.unlink(folder)
        os.makedirs(folder, exist_ok=True)
        return folder

    def _link(self, path: str, build_id: BuildId) -> None:
        if not os.path.isdir(os.path.join(self.root, id_path(build_id))):
            for name, target in entry_links(path, build_id).items():
                _place(os.path.join(self.root, name), partial(os.symlink, target))


def _exact_files(folder: str) -> list[str]:
    try:
        names = sorted(filter(EXACT_NAME.fullmatch, os.listdir(folder)))
    except OSError:
        return []
    return [os.path.join(folder, name) for name in names]


def is_exact_copy(path: str, fingerprint: Fingerprint) -> bool:
    """A copy has the time of its original, until something writes to it."""
    is_kept = os.path.basename(path) == exact_name(fingerprint) and os.path.isfile(path)
    return is_kept and fingerprint.is_stamp_of(os.stat(path))


def is_recorders_copy(entry: str) -> bool:
    """Whether our `record` stored it, for the mappings that have its fingerprint."""
    return any(is_same_file(entry, other) for other in _exact_files(os.path.dirname(entry)))


def _make_way(path: str) -> None:
    """For a file, which would follow a symbolic link, and cannot take a folder's place."""
    if os.path.islink(path):
        os.unlink(path)
    elif os.path.isdir(path):
        import shutil

        shutil.rmtree(path)


def _has_one_link(path: str) -> bool:
    return os.path.isfile(path) and os.stat(path).st_nlink == 1


def _has_bytes_of(path: str, file: ElfFile) -> bool:
    try:
        with open_regular(path) as other:
            is_as_long = os.fstat(other.fileno()).st_size == file.size
            return is_as_long and all(other.read(len(chunk)) == chunk for chunk in file.chunks())
    except OSError:
        return False


def _is_better(file: ElfFile, kept_path: str) -> bool:
    """Whether `file` should take the place of the one that is kept under its id.

    It does if that one is damaged, or is a stripped copy. Another build with this id stays, for
    the recordings that know it by the id alone.
    """
    try:
        kept = ElfFile.open(kept_path)
        # perf stores hard links, so its entry may have been overwritten by a later build.
        if kept.build_id != file.build_id or (file.sections and not kept.sections):
            return True
        if kept.size == file.size:
            return _is_damaged_copy(kept, file)
        return kept.size < file.size and not difference_between(kept, file)
    except (OSError, ReperfError):
        return True


def _is_damaged_copy(kept: ElfFile, file: ElfFile) -> bool:
    """Of two files with one size. A file that `record` kept for another build is not damaged."""
    if is_recorders_copy(kept.path) or _has_bytes_of(kept.path, file):
        return False
    return not difference_between(kept, file)


def _place(path: str, make: Callable[[str], None]) -> None:
    """Makes a link, in one step, in the place of whatever is there."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with replacing(path) as partial_path:
        make(partial_path)
