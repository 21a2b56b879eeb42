"""Notices that a path has come to name another file, in mappings that carry no build id.

perf reads the ids for its header when it stops, so only the last file at a path can be identified.
"""

from collections.abc import Set
from typing import NamedTuple

from reperf.perfdata.records import Inode, Mmap


class _MappedFile(NamedTuple):
    inode: Inode
    processes: set[int]


class Rebuilds:
    def __init__(self, exited: Set[int]) -> None:
        self._exited = exited
        self._files: dict[str, _MappedFile] = {}

    def replaces_a_file(self, mapping: Mmap, process: int) -> bool:
        """A file that other processes still run is more likely a namesake in another container."""
        known = self._files.get(mapping.path)
        if known and not _is_successor(known.inode, mapping.inode):
            known.processes.add(process)
            return False
        if known and any(each != process and each not in self._exited for each in known.processes):
            return False
        self._files[mapping.path] = _MappedFile(mapping.inode, {process})
        return known is not None


def _is_successor(old: Inode, new: Inode) -> bool:
    """A file system reuses numbers. A mapping that was copied from /proc has no generation."""
    if (old.major, old.minor) != (new.major, new.minor) or not (old.number and new.number):
        return False
    return old.number != new.number or 0 != old.generation != new.generation != 0
