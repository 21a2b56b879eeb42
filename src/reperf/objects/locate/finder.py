"""Finds the binary and the debug file of one object, and judges each candidate."""

from __future__ import annotations

import logging
import os
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING

from reperf.errors import CorruptInput, ReperfError
from reperf.files import open_regular
from reperf.objects.build_id import BuildId
from reperf.objects.elf.compression import inflate
from reperf.objects.elf.file import ET_REL, MAGIC, ElfFile
from reperf.objects.fingerprint import difference, difference_between
from reperf.objects.host import is_running_kernel, running_vdso
from reperf.objects.identity import ObjectKind, ObjectRef, RecordedHost
from reperf.objects.locate.cache import BINARY, COPIES, DEBUG, VDSO, is_exact_copy
from reperf.objects.locate.fixed_addresses import FixedAddresses
from reperf.objects.locate.originals import change_of, open_route, was_cached_then
from reperf.objects.locate.search_paths import DEBUG_ROOT, SearchPaths, read_whole
from reperf.objects.locate.stamped_ids import is_stamped
from reperf.objects.symbols.named import symbol_section
from reperf.objects.zip_members import file_on_disk, open_member
from reperf.text import decode_name
from reperf.tuples import NamedTuple

if TYPE_CHECKING:
    from reperf.objects.locate.debuginfod import Debuginfod

log = logging.getLogger(__name__)

MAX_LINK_SIZE = 8192  # of a section that only names another file
_MODULE_CODECS = {".gz": "gzip", ".xz": "xz", ".zst": "zstd"}


class Finder(NamedTuple):
    """What the searches for all objects share."""

    search_paths: SearchPaths
    host: RecordedHost
    vmlinux: str | None
    debuginfod: Debuginfod | None
    fixed_addresses: FixedAddresses

    def download(self, build_id: BuildId | None, kind: str, label: str) -> Iterator[str]:
        if build_id and self.debuginfod and (path := self.debuginfod.fetch(build_id, kind, label)):
            yield path


class DebugFiles(NamedTuple):
    symbols: ElfFile | None  # has .symtab
    dwarf: ElfFile | None


def open_candidate(
    path: str, label: str, codec: str | None = None, route: str = ""
) -> ElfFile | None:
    """Says under -v why a path is of no use. With `codec`, the file may be compressed whole."""
    try:
        if codec and not (data := read_whole(path)).startswith(MAGIC):
            return ElfFile.from_bytes(inflate(codec, data, path), path)
        if path.startswith("/proc/"):
            return _held_open(path)
        return ElfFile.open(path, route) if file_on_disk(path) == path else open_member(path)
    except (OSError, ReperfError) as error:
        cause = f"{path}: {error.strerror}" if isinstance(error, OSError) else error
        log.debug("%s: skipped %s", label, cause)
        return None


def _held_open(path: str) -> ElfFile:
    """For a path that lasts only as long as some process."""
    opened = open_regular(path)
    try:
        file = ElfFile.from_file(opened, path)
    except BaseException:
        opened.close()
        raise
    weakref.finalize(file, opened.close)
    return file


class Search:
    """Candidates are opened one at a time, so a later place is touched only if it is needed."""

    def __init__(self, ref: ObjectRef, finder: Finder) -> None:
        self._ref = ref
        self._finder = finder
        self._search_paths = finder.search_paths
        self._opened: dict[str, ElfFile | None] = {}
        is_module = ref.kind is ObjectKind.MODULE
        self._codec = _MODULE_CODECS.get(os.path.splitext(ref.path)[1]) if is_module else None
        self.objection: str | None = None  # to the first file that was there but would not do
        self.debug_objection: str | None = None
        self._has_doubted_id = False

    def binary(self) -> ElfFile | None:
        recorded = self._ref.build_id
        downloads = self._finder.download(recorded, "executable", self._ref.name)
        paths = chain(self._binary_paths(), self._search_paths.by_id(recorded))
        sectionless = None
        for file in chain(self._open(paths), self._running_vdso()):
            if self._is_binary(file):
                if file.sections:
                    return self._chosen(file, "code")
                sectionless = sectionless or file
        last_resort = sectionless or next(filter(self._is_binary, self._open(downloads)), None)
        return self._chosen(last_resort, "code")

    def debug_files(self, binary: ElfFile | None) -> DebugFiles:
        symbols = dwarf = None
        if self._has_doubted_id and binary is None:
            return DebugFiles(None, None)
        for file in self._debug_candidates(binary):
            has_symbols, has_dwarf = symbol_section(file) is not None, file.has_data(".debug_info")
            if not (has_symbols or has_dwarf):
                self._skip(file, "it has no symbol table and no debug information")
            adds_something = (has_symbols and not symbols) or (has_dwarf and not dwarf)
            if not adds_something or (file is not binary and not self._is_same_build(file, binary)):
                continue
            if has_symbols and (symbols is None or (has_dwarf and dwarf is None)):
                symbols = file
            if has_dwarf and dwarf is None:
                dwarf = file
            if symbols and dwarf:
                break
        return DebugFiles(self._chosen(symbols, "symbols"), self._chosen(dwarf, "lines"))

    def _binary_paths(self) -> Iterator[str]:
        ref, search_paths = self._ref, self._search_paths
        verifiable = ref.build_id is not None
        if ref.kind is ObjectKind.KERNEL:
            yield from filter(None, [self._finder.vmlinux])
            yield from search_paths.cached(ref.build_id, BINARY)
            yield from search_paths.bundled(ref.path)
            for path in _vmlinux_paths(self._finder.host.os_release) if verifiable else ():
                yield from search_paths.recorded(path)
        elif ref.kind is ObjectKind.VDSO:
            yield from search_paths.cached(ref.build_id, VDSO)
            yield from search_paths.recorded(ref.path, verifiable)
            if search_paths.symfs:
                yield from search_paths.recorded(ref.path.strip("[]") + ".so", verifiable)
        else:
            yield from self._exact_paths()
            yield from search_paths.cached_binaries(ref)
            verifiable = verifiable or ref.fingerprint is not None
            path = ref.path.removesuffix(" (deleted)") if verifiable else ref.path
            yield from search_paths.recorded(path, verifiable)

    def _exact_paths(self) -> Iterator[str]:
        """Those that lead to the very file that ran, and not just to one with its build id."""
        ref, search_paths = self._ref, self._search_paths
        copies = list(search_paths.exact_copies(ref))
        # A copy with another time may be damaged, so the original goes before it.
        yield from (
            copy for copy in copies if ref.fingerprint and is_exact_copy(copy, ref.fingerprint)
        )
        if search_paths.checks_own_files and (ref.fingerprint or (ref.build_id and ref.mapped)):
            if os.path.isabs(ref.path) and not change_of(ref, self._finder.host.ended_at):
                yield ref.path
            elif route := open_route(ref):
                yield route
        yield from copies

    def _running_vdso(self) -> Iterator[ElfFile]:
        ref = self._ref
        is_ours = ref.build_id or (ref.path == "[vdso]" and is_running_kernel(self._finder.host))
        if ref.kind is ObjectKind.VDSO and is_ours and (vdso := running_vdso()):
            yield vdso

    def _debug_candidates(self, binary: ElfFile | None) -> Iterator[ElfFile]:
        """Every file that is shown to belong to this object."""
        wanted = binary.build_id if binary else self._ref.build_id
        if binary:
            yield binary
        if wanted:
            kept = chain(
                self._search_paths.own_debug_files(self._ref, wanted),
                self._search_paths.cached(wanted, DEBUG),
            )
            installed = self._open(self._search_paths.by_id(wanted))
            files = chain(
                self._open(kept),
                (file for file in installed if not self._is_of_later_build(file, binary)),
                self._open(self._binary_paths()),
            )
            others = (file for file in files if file is not binary)
            yield from (file for file in others if self._has_id(file, wanted))
        name, checksum = _debug_link(binary)
        for file in self._open(self._linked_paths(name) if name or wanted else ()):
            if wanted and file.build_id and not (name and self._is_newer(file)):
                if self._has_id(file, wanted) and not self._is_of_later_build(file, binary):
                    yield file
            elif name and _checksum(file) == checksum:
                yield file
            else:
                self._skip(file, "its checksum is not the one in .gnu_debuglink")
        yield from self._open(self._finder.download(wanted, "debuginfo", self._ref.name))

    def _is_newer(self, file: ElfFile) -> bool:
        """Whether it was written after the recording, as by a later build with the same id."""
        ended_at = self._finder.host.ended_at
        if ended_at is None or not self._search_paths.is_own_machine:
            return False
        return os.path.getmtime(file.path) > ended_at

    def _is_of_later_build(self, file: ElfFile, binary: ElfFile | None) -> bool:
        """Whether it came with another build that has since taken the path, and the constant id.

        A stripped binary has no names to compare, and the two may differ in nothing else.
        """
        ref, ended_at = self._ref, self._finder.host.ended_at
        is_own = self._search_paths.is_own_machine and not self._search_paths.is_bundled(file.path)
        if not (binary and ended_at and is_own) or symbol_section(binary):
            return False
        if not (ref.fingerprint or ref.mapped) or not change_of(ref, ended_at):
            return False
        present = next(self._open([ref.path]), None)
        if present is None or present.build_id != file.build_id:
            return False
        with suppress(OSError):
            since = ended_at
            if ref.fingerprint and os.path.getmtime(ref.path) <= ended_at:  # both may have run
                since = ref.fingerprint.modified_ns / 1e9
            if os.path.getctime(file.path) > since and self._shares_its_id(binary):
                name, checksum = _debug_link(binary)
                if not (name and _checksum(file) == checksum):
                    fault = "came with a later build that has the same id"
                    self.debug_objection = f"{file.path} {fault}"
                    return not self._reject(file, fault)
        return False

    def _linked_paths(self, name: str) -> Iterator[str]:
        path = self._ref.path
        folder, own_name = os.path.split(path)
        paths = [f"{path}.debug"]
        if path.startswith("/"):
            # Packages file the debug data of /usr/lib under /lib as well.
            merged = folder.removeprefix("/usr")
            homes = (folder, f"{folder}/.debug", DEBUG_ROOT + folder, DEBUG_ROOT + merged)
            paths += [f"{home}/{name or own_name}" for home in homes]
        for candidate in dict.fromkeys(paths):
            if candidate != path:
                yield from self._search_paths.recorded(candidate)

    def _open(self, paths: Iterable[str]) -> Iterator[ElfFile]:
        for path in paths:
            if path not in self._opened:
                route = (
                    self._ref.mapped.route if self._ref.mapped and path == self._ref.path else ""
                )
                file = self._opened[path] = open_candidate(path, self._ref.name, self._codec, route)
                if file is None and os.path.lexists(path):
                    self.objection = self.objection or f"{path} is not a readable ELF file"
            if file := self._opened[path]:
                yield file

    def _is_binary(self, file: ElfFile) -> bool:
        if self._ref.build_id and not self._has_id(file, self._ref.build_id):
            return False
        if self._is_known_by_path(file) and (
            change := change_of(self._ref, self._finder.host.ended_at, bool(file.build_id))
        ):
            return self._reject(file, f"{change}, and the recording has no id for it")
        if not file.has_code:
            return self._skip(file, "it holds debug information but no code")
        if (file.type == ET_REL and not file.is_wasmtime) != (self._ref.kind is ObjectKind.MODULE):
            return self._reject(file, "is the wrong type of ELF file")
        if any(load.file_size and load.offset + load.file_size > file.size for load in file.loads):
            return self._reject(file, "is cut short")
        if self._is_known_by_id(file) and self._shares_its_id(file):
            self._has_doubted_id = True
            return self._reject(file, "is not the file that ran, and other builds have its id")
        if self._finder.fixed_addresses.contradict(self._ref, file):
            return self._reject(file, "has its code at another offset than the file that ran")
        return self._is_same_build(file, None)

    def _is_known_by_id(self, file: ElfFile) -> bool:
        """Whether nothing but its id says that it ran, though more should."""
        ref, search_paths, ended_at = self._ref, self._search_paths, self._finder.host.ended_at
        if ref.fingerprint or not (ref.build_id and ref.mapped):
            return False
        if search_paths.is_bundled(file.path):
            return search_paths.was_missing(ref)
        if not search_paths.is_own_machine:
            return False
        if file.path == ref.path.removesuffix(" (deleted)"):
            return change_of(ref, ended_at) is not None
        is_cached = file.path in search_paths.cached_binaries(ref)
        return is_cached and not was_cached_then(ref, file.path, ended_at)

    def _shares_its_id(self, file: ElfFile) -> bool:
        others = (each for each in self._open(self._binary_paths()) if each is not file)
        twins = (each for each in others if each.build_id == file.build_id)
        return any(difference_between(twin, file) for twin in twins) or is_stamped(file)

    def _is_known_by_path(self, file: ElfFile) -> bool:
        """Under --symfs or in the cache a file is a copy, whose inode and time tell nothing."""
        ref = self._ref
        is_copy = self._search_paths.symfs or f"/{COPIES}/" in file.path
        is_at_path = file.path == ref.path and ref.kind is not ObjectKind.VDSO
        return is_at_path and not (ref.build_id or ref.fingerprint or is_copy)

    def _is_same_build(self, file: ElfFile, binary: ElfFile | None) -> bool:
        """Build systems stamp constant ids, and a linker's hash leaves out the symbols."""
        fingerprint, found = self._ref.fingerprint, None
        if fingerprint and is_exact_copy(file.path, fingerprint):
            return True
        if fingerprint and not self._ref.build_id and file.build_id and file.has_code:
            found = "it has a build id"
        elif fingerprint:
            found = difference(fingerprint, file)
        elif binary and self._ref.kind is ObjectKind.FILE:
            found = difference_between(binary, file)
        return not found or self._reject(
            file, f"is of another build than the one that ran ({found})"
        )

    def _has_id(self, file: ElfFile, wanted: BuildId) -> bool:
        if file.build_id and wanted.matches(file.build_id):
            return True
        found = f"build id {file.build_id}" if file.build_id else "no build id"
        return self._reject(file, f"has {found}, but the recording needs {wanted}")

    def _reject(self, file: ElfFile, fault: str) -> bool:
        self.objection = self.objection or f"{file.path} {fault}"
        return self._skip(file, f"it {fault}")

    def _skip(self, file: ElfFile, reason: str) -> bool:
        log.debug("%s: skipped %s: %s", self._ref.name, file.path, reason)
        return False

    def _chosen(self, file: ElfFile | None, purpose: str) -> ElfFile | None:
        if file:
            log.debug("%s: %s from %s", self._ref.name, purpose, file.path)
        return file


def _vmlinux_paths(release: str) -> list[str]:
    paths = [f"/boot/vmlinux-{release}", f"/lib/modules/{release}/vmlinux"]
    return [*(DEBUG_ROOT + path for path in paths), *paths, f"/lib/modules/{release}/build/vmlinux"]


def _debug_link(binary: ElfFile | None) -> tuple[str, int]:
    """The name and CRC-32 of the debug file, from `.gnu_debuglink`."""
    section = binary.section(".gnu_debuglink") if binary else None
    if not binary or not section or not 8 <= section.size <= MAX_LINK_SIZE:
        return "", 0
    try:
        data = binary.read(section.offset, section.size)
    except CorruptInput:
        return "", 0
    return os.path.basename(decode_name(data)), binary.layout("I").unpack(data[-4:])[0]


def _checksum(file: ElfFile) -> int:
    from binascii import crc32

    checksum = 0
    for chunk in file.chunks():
        checksum = crc32(chunk, checksum)
    return checksum
