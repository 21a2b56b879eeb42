"""Opens the dwz, .dwo and .dwp files that hold the rest of an object's debug information."""

import logging
import os
from collections.abc import Iterable, Iterator
from itertools import chain

from reperf.objects.build_id import BuildId
from reperf.objects.elf.file import ElfFile
from reperf.objects.identity import ObjectRef
from reperf.objects.locate.cache import DEBUG, Part
from reperf.objects.locate.finder import Finder, open_candidate
from reperf.objects.locate.search_paths import DEBUG_ROOT, inside

log = logging.getLogger(__name__)


class SplitFileFinder:
    """Meets `dwarf.info.inputs.SplitFiles`, and remembers what it opened, for a bundle."""

    def __init__(self, ref: ObjectRef, debug_file: ElfFile, finder: Finder) -> None:
        self._ref = ref
        self._finder = finder
        self._search_paths = finder.search_paths
        self._folder = os.path.dirname(ref.path)
        self._debug_folder = os.path.dirname(os.path.realpath(debug_file.path))
        self.opened: dict[str, Part] = {}

    def shared_files(self, path: str, identity: bytes) -> Iterator[ElfFile]:
        wanted = BuildId(identity) if identity else None
        paths = chain(
            self._search_paths.cached(wanted, DEBUG),
            self._near(path),
            self._search_paths.by_id(wanted),
            self._finder.download(wanted, "debuginfo", os.path.basename(path)),
        )
        for file in self._open(paths):
            if file.build_id in (None, wanted):
                self.opened[path] = Part.of_elf(path, file.build_id, DEBUG, file)
                yield file
            else:
                log.debug("%s: skipped %s: its id is not %s", self._ref.name, file.path, wanted)

    def split_files(self, path: str) -> Iterator[ElfFile]:
        return self._remembered(path, self._near(path))

    def packages(self) -> Iterator[ElfFile]:
        path = f"{self._ref.path}.dwp"
        return self._remembered(path, chain(self._near(path), self._near(DEBUG_ROOT + path)))

    def _near(self, path: str) -> Iterator[str]:
        """Where the path says, then beside the binary and beside its debug file."""
        yield from self._search_paths.bundled(path)
        for name in dict.fromkeys([path, os.path.basename(path)]):
            yield from self._search_paths.recorded(os.path.join(self._folder, name))
            symfs = self._search_paths.symfs
            beside = os.path.join(self._debug_folder, name)
            if symfs is None:
                yield beside
            elif under_symfs := inside(symfs, beside.removeprefix(os.path.realpath(symfs) + "/")):
                yield under_symfs

    def _remembered(self, path: str, paths: Iterable[str]) -> Iterator[ElfFile]:
        for file in self._open(paths):
            # The caller stops at the file that suits it, so the last one stays.
            self.opened[path] = Part.of_elf(path, None, DEBUG, file)
            yield file

    def _open(self, paths: Iterable[str]) -> Iterator[ElfFile]:
        seen = set()
        for path in paths:
            if path not in seen and (file := open_candidate(path, self._ref.name)):
                yield file
            seen.add(path)
