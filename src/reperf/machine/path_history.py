"""All the executable mappings of each path, and what they show of the files behind it."""

import math
import os
from contextlib import suppress

from reperf.machine.versions import Version
from reperf.objects.locate.originals import is_another_file, is_same_inode
from reperf.perfdata.records import Inode, Mmap
from reperf.tuples import NamedTuple


class Use(NamedTuple):
    mapping: Mmap  # of which only the size, the offset and the file count
    process: int
    order: int
    time: int


class MappedSizes(NamedTuple):
    """The sizes in which one file's code was mapped."""

    inodes: set[Inode]
    sizes: set[int]


class PathHistory:
    """`started_at` is by this machine's clock, or infinite for a recording made elsewhere."""

    def __init__(self, started_at: float) -> None:
        self._started_at = started_at
        self.uses: dict[str, list[Use]] = {}
        self.exits: dict[int, int] = {}  # by process, in the order of the uses

    def files(self, path: str) -> list[MappedSizes]:
        """An overlay shows one file on several devices, and /proc does not tell its generation."""
        uses = self.uses.get(path, [])
        inodes = dict.fromkeys(use.mapping.inode for use in uses)
        first = {inode.number: inode.generation for inode in reversed(inodes) if inode.generation}
        groups: dict[tuple[int, int], list[Use]] = {}
        for use in uses:
            _, _, number, generation = use.mapping.inode
            groups.setdefault((number, generation or first.get(number, 0)), []).append(use)
        return [_mapped_sizes(group) for group in groups.values()]

    def has_present_file(self, path: str) -> bool:
        """Whether the file that this machine now has at the path was mapped."""
        inodes = {use.mapping.inode for use in self.uses.get(path, ())}
        with suppress(OSError):
            return not all(is_another_file(path, each.number, each.generation) for each in inodes)
        return False

    def replaced(self, path: str) -> list[tuple[Version, int]]:
        """Each file that gave way to another, and when."""
        replaced: list[tuple[Version, int]] = []
        version = None
        for use in self.uses.get(path, ()):
            inode = use.mapping.inode
            version = version or Version(inode, 0, set())
            if not version.has(inode):
                if not self._replaces(use, version):
                    continue
                replaced.append((version, use.time))
                version = Version(inode, 0, set())
            version.processes.add(use.process)
        return replaced

    def _replaces(self, use: Use, version: Version) -> bool:
        path, inode = use.mapping.path, use.mapping.inode
        if inode.device == version.inode.device and self._was_put_there(path, inode):
            return True
        exited = {each for each in version.processes if self.exits.get(each, math.inf) < use.order}
        return version.gives_way_to(inode, use.process, exited)

    def _was_put_there(self, path: str, inode: Inode) -> bool:
        """Then it is no container's, and has replaced even a file that was still running."""
        with suppress(OSError, ValueError):
            has_changed = os.path.getmtime(os.path.dirname(path)) > self._started_at
            return has_changed and is_same_inode(inode.number, os.stat(path))
        return False


def _mapped_sizes(uses: list[Use]) -> MappedSizes:
    """/proc may list a segment in pieces, so the span of one process's mappings counts too."""
    spans: dict[int, tuple[int, int]] = {}
    for mapping, process, _, _ in uses:
        start, end = mapping.offset, mapping.offset + mapping.size
        first, last = spans.get(process, (start, end))
        spans[process] = min(first, start), max(last, end)
    sizes = {use.mapping.size for use in uses} | {last - first for first, last in spans.values()}
    return MappedSizes({use.mapping.inode for use in uses}, sizes)
