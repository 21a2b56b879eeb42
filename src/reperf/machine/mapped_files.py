"""Which file a mapping showed, where one path may stand for several.

Our recorder says so in its notes. perf's header has one id for a path, read when the recording
stops, so it is that of the last file there. Its mappings have an inode and a time.
"""

import logging
import math
from collections.abc import Set
from contextlib import suppress
from functools import cached_property
from posixpath import basename
from typing import TYPE_CHECKING

from reperf.files import open_regular
from reperf.machine.misfits import OTHER_BUILD, REPLACED, Misfits
from reperf.machine.namesakes import has_build_id, other_builds
from reperf.machine.object_table import ObjectTable
from reperf.machine.rewrites import Rewrites
from reperf.machine.versions import Version
from reperf.machine.wall_clock import WallClock
from reperf.objects import zip_members
from reperf.objects.build_id import BuildId
from reperf.objects.identity import MappedFile, ObjectRef
from reperf.objects.locate.originals import change_of
from reperf.objects.store import ObjectStore
from reperf.perfdata.metadata import Metadata
from reperf.perfdata.reader import Recording
from reperf.perfdata.records import PROT_EXEC, PROT_INJECTED, Inode, Mmap
from reperf.tuples import NamedTuple

if TYPE_CHECKING:
    from reperf.machine.injected_files import InjectedFiles
    from reperf.machine.path_history import PathHistory

log = logging.getLogger(__name__)

_REPLACED = "%s was replaced while recording, and only its last build can be identified"
_SHARED = "%s stood for several files at once, as in containers, so its names may be another's"
_OTHER_BUILD = "%s ran as another build than the one whose id is listed, as in a container"
_ZIP_SUFFIXES = (".apk", ".zip", ".jar", ".aar", ".whl", ".par", ".pyz")


class Placement(NamedTuple):
    number: int  # of the object
    offset: int  # in it, at which the mapping starts
    processes: set[int] | None = None  # those that run this version of the file, if that matters
    is_lasting: bool = False  # it holds for any later mapping that says the same


class _Foreseen(NamedTuple):
    """The files that ran under a path, and cannot take the names that go with it."""

    other_builds: set[Inode]
    replaced: list[tuple[Version, int]]


class MappedFiles:
    def __init__(
        self,
        metadata: Metadata,
        table: ObjectTable,
        store: ObjectStore,
        clock: WallClock,
        exited: Set[int],
    ) -> None:
        self._metadata = metadata
        self._table = table
        self._store = store
        self._clock = clock
        self._exited = exited
        self._versions: dict[tuple[str, BuildId | None], list[Version]] = {}  # the current first
        self._history: PathHistory | None = None
        self._foreseen: dict[str, _Foreseen] = {}  # by path
        self._rewrites = Rewrites(metadata, store, clock)
        self._zip_files: dict[str, list[zip_members.Member]] = {}
        self._warnings: set[str] = set()
        manifest = store.search_paths.manifest
        self.misfits = Misfits(manifest.misfits if manifest else {})

    @cached_property
    def _injected_files(self) -> "InjectedFiles":
        from reperf.machine.injected_files import InjectedFiles

        return InjectedFiles(self._clock)

    def is_binary(self, mapping: Mmap, time: int) -> bool:
        """Whether the recorder found an ELF file there."""
        note = self._metadata.notes.file_of(mapping, time)
        is_listed = mapping.build_id or mapping.path in self._metadata.build_ids
        return bool(is_listed or (note and note.fingerprint))

    def place(self, ref: ObjectRef, mapping: Mmap, time: int, process: int) -> Placement:
        notes, offset = self._metadata.notes, mapping.offset
        if mapping.protection & PROT_INJECTED:
            return Placement(self._table.number(self._injected(ref, mapping, time)), offset)
        note = notes.file_of(mapping, time)
        ref = ref._replace(fingerprint=note.fingerprint) if note else ref
        if mapping.protection & PROT_EXEC:
            self._store.fixed_addresses.add(ref, mapping.start, mapping.size, offset)
        if note and note.fingerprint:
            mapped = MappedFile(route=note.route) if note.route else None
            number = self._table.number(ref._replace(mapped=mapped))
            return Placement(number, offset, None, not notes.differs_by_place(mapping))
        if member := self._zip_member(mapping):
            path = mapping.path + zip_members.SEPARATOR + member.name
            ref, offset = ref._replace(path=path, name=basename(member.name)), offset - member.start
        if self._store.search_paths.manifest and (cause := self.misfits.cause(mapping, time)):
            return self._place_misfit(ref, mapping, offset, time, cause)
        if (
            mapping.protection & PROT_EXEC
            and not ref.build_id
            and self._was_rewritten_later(ref, mapping, time)
        ):
            return self._place_misfit(ref, mapping, offset, time, REPLACED)
        placement = self._place_version(ref, mapping, offset, time, process)
        misfits = None if ref.build_id else self._foreseen.get(mapping.path)
        if misfits is None or mapping.inode not in misfits.other_builds:
            return placement
        return self._place_misfit(ref, mapping, offset, time, OTHER_BUILD)

    def _place_misfit(
        self, ref: ObjectRef, mapping: Mmap, offset: int, time: int, cause: str
    ) -> Placement:
        self.misfits.add(mapping, time, cause)
        self._warn_once(_REPLACED if cause == REPLACED else _OTHER_BUILD, ref.path)
        return Placement(self._table.nameless(ref), offset)

    def _injected(self, ref: ObjectRef, mapping: Mmap, time: int) -> ObjectRef:
        """A `jitted-*.so` is written after it ran. Its size and generation are made up."""
        written_at = self._metadata.ended_at or math.inf
        if self._store.search_paths.checks_own_files:
            written_at = min(written_at, self._injected_files.written_by(ref.path, time))
        return ref._replace(
            mapped=MappedFile(mapping.inode.number, 0, written_at, is_injected=True)
        )

    def _place_version(
        self, ref: ObjectRef, mapping: Mmap, offset: int, time: int, process: int
    ) -> Placement:
        """Another build becomes a version too, since it may show that a file was replaced."""
        versions = self._versions.setdefault((ref.path, ref.build_id), [])
        for version in versions:
            if version.has(mapping.inode):
                version.processes.add(process)
                is_lasting = not self._metadata.notes.differs_by_place(mapping)
                return Placement(version.number, offset, version.processes, is_lasting)
        inode, has_id = mapping.inode, ref.build_id or ref.path in self._metadata.build_ids
        got_away = bool(has_id and not inode.number and self._metadata.notes.file_count)
        if inode.number or ref.build_id or got_away:
            mapped_at = self._rewrites.mapped_at(ref.path, time)
            mapped = MappedFile(inode.number, inode.generation, mapped_at, got_away=got_away)
            ref = ref._replace(mapped=mapped)
        replaced = self._misfits_of(ref, mapping.path).replaced
        if any(time < until and version.has(inode) for version, until in replaced):
            return self._place_misfit(ref, mapping, offset, time, REPLACED)
        return Placement(self._add_version(versions, ref, mapping, time, process), offset)

    def forget(self, dead: Set[int]) -> None:
        for versions in self._versions.values():
            for version in versions:
                version.processes.difference_update(version.processes & dead)

    def _add_version(
        self, versions: list[Version], ref: ObjectRef, mapping: Mmap, time: int, process: int
    ) -> int:
        inode, is_code = mapping.inode, mapping.protection & PROT_EXEC
        is_replaced = bool(versions) and versions[0].gives_way_to(inode, process, self._exited)
        if is_replaced:
            self._table.disown(versions.pop(0).number)
        elif versions and self._table.identified(ref).build_id:
            versions.append(Version(inode, versions[0].number, set()))
            self._warn_once(_SHARED, ref.path)
            return versions[0].number
        if is_code and (
            is_replaced or (versions and not self._store.search_paths.checks_own_files)
        ):
            self._warn_once(_REPLACED if is_replaced else _SHARED, ref.path)
        number = self._table.number(ref)
        versions.insert(0 if is_replaced else len(versions), Version(inode, number, {process}))
        return number

    def _misfits_of(self, ref: ObjectRef, path: str) -> _Foreseen:
        if not isinstance(self._metadata, Recording) or not self._may_be_mistaken(ref):
            return _Foreseen(set(), [])
        history = self._read_history(self._metadata)
        if path not in self._foreseen:
            others = self._other_builds(history, ref)
            self._foreseen[path] = _Foreseen(others, history.replaced(path))
        return self._foreseen[path]

    def _read_history(self, recording: Recording) -> "PathHistory":
        if self._history is None:
            from reperf.machine.replacements import read_history

            is_local = self._store.search_paths.checks_own_files
            self._history = read_history(recording, self._clock.start if is_local else math.inf)
        return self._history

    def _other_builds(self, history: "PathHistory", ref: ObjectRef) -> set[Inode]:
        """A path's only file is in doubt if perf may have read the id from our file instead."""
        listed, is_local = self._table.identified(ref), self._store.search_paths.checks_own_files
        if not listed.build_id:
            return set()
        files = history.files(ref.path)
        if len(files) > 1 or (files and is_local and has_build_id(ref.path, listed.build_id)):
            return other_builds(files, self._store.open(listed))
        return set()

    def _may_be_mistaken(self, ref: ObjectRef) -> bool:
        """Whether another file could pass for this one. Only then is the recording read twice."""
        if ref.build_id or not (ref.mapped and ref.mapped.inode):
            return False
        if not self._store.search_paths.checks_own_files:
            return True
        # With no id, the file at the path is used only if it is the same. A pipe's ids come later.
        ref, metadata = self._table.identified(ref), self._metadata
        may_have_id = ref.build_id or (isinstance(metadata, Recording) and metadata.is_pipe)
        if not may_have_id:
            return False
        if change_of(ref, metadata.ended_at):
            return True
        # perf may have listed the id of a container's file for one of ours.
        return ref.build_id is not None and has_build_id(ref.path, ref.build_id) is False

    def _was_rewritten_later(self, ref: ObjectRef, mapping: Mmap, time: int) -> bool:
        if self._rewrites.was_written_later(ref.path, time):
            return True
        # Where the later file ran too, the order of the mappings tells more.
        return (
            isinstance(self._metadata, Recording)
            and self._rewrites.was_moved_in_later(mapping, time)
            and not self._read_history(self._metadata).has_present_file(mapping.path)
        )

    def _zip_member(self, mapping: Mmap) -> zip_members.Member | None:
        path = mapping.path
        if not (path.endswith(_ZIP_SUFFIXES) and mapping.protection & PROT_EXEC):
            return None
        if path not in self._zip_files:
            self._zip_files[path] = []
            for candidate in self._store.search_paths.recorded(path, verifiable=False):
                with suppress(OSError), open_regular(candidate) as file:
                    self._zip_files[path] = zip_members.stored_members(file)
                    break
        return zip_members.member_at(self._zip_files[path], mapping.offset)

    def _warn_once(self, message: str, path: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            log.warning(message + "; record with --buildid-mmap", path)
