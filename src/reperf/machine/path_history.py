"""All the executable mappings of each path, and what they show of the files behind it."""

import math
import os
from collections.abc import Collection
from contextlib import suppress

from reperf.machine.versions import Version
from reperf.objects.locate.originals import is_same_inode
from reperf.perfdata.records import Inode, Mmap
from reperf.tuples import NamedTuple


class Use(NamedTuple):
    mapping: Mmap  # of which only the size, the offset and the file count
    process: int
    order: int
    time: int


class PathHistory:
    """`started_at` is by this machine's clock, or infinite for a recording made elsewhere."""

    def __init__(self, started_at: float) -> None:
        self._started_at = started_at
        self.uses: dict[str, list[Use]] = {}
        self.exits: dict[int, int] = {}  # by process, in the order of the uses

    def inodes(self, path: str) -> set[Inode]:
        return {use.mapping.inode for use in self.uses.get(path, ())}

    def mapped_sizes(self, path: str, inode: Inode) -> set[int]:
        """Those of the file's mappings, and of all of one process's together.

        /proc lists a segment in pieces if the process has changed some of its pages.
        """
        file, sizes = Version(inode, 0, set()), set()
        bounds: dict[int, tuple[int, int]] = {}
        for mapping, process, _, _ in self.uses[path]:
            if file.has(mapping.inode):
                start, end = mapping.offset, mapping.offset + mapping.size
                first, last = bounds.get(process, (start, end))
                bounds[process] = min(first, start), max(last, end)
                sizes.add(mapping.size)
        return sizes | {last - first for first, last in bounds.values()}

    def replaced(self, path: str, left_out: Collection[Inode]) -> list[tuple[Version, int]]:
        """Each file that gave way to another, and when."""
        replaced: list[tuple[Version, int]] = []
        version = None
        for use in self.uses.get(path, ()):
            inode = use.mapping.inode
            if inode in left_out:
                continue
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
