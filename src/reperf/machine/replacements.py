"""Reads a recording ahead of need, to learn which of its paths stood for more than one file.

Replay would learn it only at the second file's first mapping. By then the earlier file's samples
may have been unwound, and printed, with the rules and names of the later one.
"""

from __future__ import annotations

import os
from contextlib import suppress

import cython

from reperf.errors import ReperfError
from reperf.machine.versions import PathHistory, Version
from reperf.objects.locate.originals import is_same_inode
from reperf.perfdata.constants import GUEST_MODES, RecordType
from reperf.perfdata.reader import Recording
from reperf.perfdata.records import PROT_EXEC, Inode, Mmap

if not cython.compiled:
    from reperf.base.cursor import u16_at, u32_at
    from reperf.base.lists import WordList
    from reperf.base.types import I32, I64
    from reperf.machine.known_mappings import MODE_MASK, PATH_AT, PID_AT, PROTECTION_AT, text_end
    from reperf.perfdata.stream.arena import Arena

MMAP2, EXIT = int(RecordType.MMAP2), int(RecordType.EXIT)
EXIT_TID_AT = 16
INODE_AT = 40
LOOKAHEAD = 16


class Scan:
    def __init__(self, recording: Recording, started_at: float) -> None:
        self.recording = recording
        self.started_at = started_at
        self.arena: Arena = recording.arena
        self.data = self.arena.data
        self.found = PathHistory({}, set())
        self.current: dict[str, Version] = {}  # by path; their processes are pids
        self.by_bytes: dict[bytes, Version] = {}  # the same, by what a record says of its file
        self.exited: set[int] = set()

    def take(self, window: WordList) -> None:
        index: I64
        for index in range(window.count):
            self.arena.prefetch(window.items[min(index + LOOKAHEAD, window.count - 1)])
            self.arena.scratch_used = 0
            at: I64 = self.arena.claim(window.items[index])
            kind: I32 = u32_at(self.data, at)
            if kind not in (EXIT, MMAP2) or u16_at(self.data, at + 4) & MODE_MASK in GUEST_MODES:
                continue
            if kind == EXIT:
                self.exited.add(u32_at(self.data, at + EXIT_TID_AT))
            elif u32_at(self.data, at + PROTECTION_AT) & PROT_EXEC:
                self.take_mapping(at)

    def take_mapping(self, at: I64) -> I32:
        pid = u32_at(self.data, at + PID_AT)
        self.exited.discard(pid)  # its id may be in use again
        end: I64 = text_end(self.data, at + PATH_AT, at + u16_at(self.data, at + 6))
        said = bytes(self.arena.memory[at + INODE_AT : end])
        if said in self.by_bytes:
            self.by_bytes[said].processes.add(pid)
            return 0
        record = self.recording.record_at(at)
        assert isinstance(record.body, Mmap)
        path, inode = record.body.path, record.body.inode
        version = self.current.setdefault(path, Version(inode, 0, set()))
        if not version.has(inode):
            takes_its_place = inode.device == version.inode.device and self.was_put_there(
                path, inode
            )
            if not (takes_its_place or version.gives_way_to(inode, pid, self.exited)):
                self.found.shared.add(path)
                return 0
            self.found.replaced.setdefault(path, []).append((version, record.sample_id.time))
            version = self.current[path] = Version(inode, 0, set())
            self.by_bytes.clear()
        version.processes.add(pid)
        self.by_bytes[said] = version
        return 0

    def was_put_there(self, path: str, inode: Inode) -> bool:
        """Then it is no container's, and has replaced even a file that was still running."""
        with suppress(OSError, ValueError):
            has_changed = os.path.getmtime(os.path.dirname(path)) > self.started_at
            return has_changed and is_same_inode(inode.number, os.stat(path))
        return False


def path_history(recording: Recording, started_at: float) -> PathHistory:
    """That of a stream is empty.

    `started_at` is by this machine's clock, or infinite if its files are not the recorded ones.
    """
    if recording.is_live:
        return PathHistory({}, set())
    with recording.reopened() as again:
        scan: Scan = Scan(again, started_at)
        with suppress(ReperfError):  # the damage is reported when replay comes to it
            for window in again.windows():
                scan.take(window)
    again.arena.release()
    return scan.found
