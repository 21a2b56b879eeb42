"""Reads a recording ahead of need, to learn which of its files were replaced while it was made.

Replay would learn it only at the replacement's first mapping. By then the earlier file's samples
may have been unwound, and printed, with the rules and names of the later one.
"""

from __future__ import annotations

from contextlib import suppress

import cython

from reperf.errors import ReperfError
from reperf.machine.versions import Version
from reperf.perfdata.constants import RecordType
from reperf.perfdata.reader import Recording
from reperf.perfdata.records import PROT_EXEC, Inode, Mmap

if not cython.compiled:
    from reperf.base.cursor import u16_at, u32_at
    from reperf.base.lists import WordList
    from reperf.base.types import I32, I64
    from reperf.machine.known_mappings import PATH_AT, PID_AT, PROTECTION_AT, text_end
    from reperf.perfdata.stream.arena import Arena

MMAP2, EXIT = int(RecordType.MMAP2), int(RecordType.EXIT)
EXIT_TID_AT = 16
INODE_AT = 40
LOOKAHEAD = 16


class Scan:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.arena: Arena = recording.arena
        self.data = self.arena.data
        self.times: dict[tuple[str, Inode], int] = {}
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
            if kind == EXIT:
                self.exited.add(u32_at(self.data, at + EXIT_TID_AT))
            elif kind == MMAP2 and u32_at(self.data, at + PROTECTION_AT) & PROT_EXEC:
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
            if not version.gives_way_to(inode, pid, self.exited):
                return 0
            self.times[path, version.inode] = record.sample_id.time
            version = self.current[path] = Version(inode, 0, set())
            self.by_bytes.clear()
        version.processes.add(pid)
        self.by_bytes[said] = version
        return 0


def replacement_times(recording: Recording) -> dict[tuple[str, Inode], int]:
    """When the file with each path and inode last gave way to another. A stream tells of none."""
    if recording.is_live:
        return {}
    with recording.reopened() as again:
        scan: Scan = Scan(again)
        with suppress(ReperfError):  # the damage is reported when replay comes to it
            for window in again.windows():
                scan.take(window)
    again.arena.release()
    return scan.times
