"""Notices that one path names several files, in mappings that carry no build id.

perf's header has one id for a path, read when the recording stops: that of the last file there.
"""

import logging
from collections.abc import Set
from typing import NamedTuple

from reperf.perfdata.records import Inode, Mmap

log = logging.getLogger(__name__)

_REPLACED = "%s was replaced while recording, and only its last build can be identified"
_SHARED = "%s stood for several files at once, as in containers, so its names may be another's"


class _MappedFile(NamedTuple):
    inode: Inode
    processes: set[int]


class Rebuilds:
    def __init__(self, exited: Set[int]) -> None:
        self._exited = exited
        self._files: dict[str, _MappedFile] = {}
        self._warnings: set[str] = set()

    def replaces_a_file(self, mapping: Mmap, process: int) -> bool:
        """While other processes still run a file, a second is more likely in another container."""
        if not mapping.inode.number:
            return False
        fresh = _MappedFile(mapping.inode, {process})
        known = self._files.setdefault(mapping.path, fresh)
        if _is_same_file(known.inode, fresh.inode):
            known.processes.add(process)
            return False
        known.processes.difference_update(
            [each for each in known.processes if each in self._exited]
        )
        is_replaced = known.processes <= {process} and known.inode.device == fresh.inode.device
        if is_replaced:
            self._files[mapping.path] = fresh
        self._warn_once(_REPLACED if is_replaced else _SHARED, mapping.path)
        return is_replaced

    def _warn_once(self, message: str, path: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            log.warning(message + "; record with --buildid-mmap", path)


def _is_same_file(one: Inode, other: Inode) -> bool:
    """An overlay shows a file on several devices, and /proc does not tell its generation."""
    generations = {one.generation, other.generation} - {0}
    return one.number == other.number and len(generations) < 2
