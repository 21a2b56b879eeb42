"""Reads a recording ahead of need, to learn which files each of its paths stood for.

Replay would learn of a second file only at its first mapping. By then the earlier file's samples
may have been unwound, and printed, with the rules and names of the later one.
"""

from __future__ import annotations

from contextlib import suppress

import cython

from reperf.errors import ReperfError
from reperf.machine.path_history import PathHistory, Use
from reperf.perfdata.constants import GUEST_MODES, RecordType
from reperf.perfdata.reader import Recording
from reperf.perfdata.records import PROT_EXEC, Mmap

if not cython.compiled:
    from reperf.base.cursor import u16_at, u32_at
    from reperf.base.lists import WordList
    from reperf.base.types import I32, I64
    from reperf.machine.known_mappings import (
        MODE_MASK,
        PATH_AT,
        PID_AT,
        PROTECTION_AT,
        SIZE_AT,
        text_end,
    )
    from reperf.perfdata.samples import SampleDecoder
    from reperf.perfdata.stream.arena import Arena

MMAP2, EXIT = int(RecordType.MMAP2), int(RecordType.EXIT)
EXIT_TID_AT = 16
LOOKAHEAD = 16


class Scan:
    def __init__(self, recording: Recording, history: PathHistory) -> None:
        self.recording = recording
        self.history = history
        self.arena: Arena = recording.arena
        self.data = self.arena.data
        self.sample = SampleDecoder(self.data, recording.layouts)
        self.mappings: dict[bytes, Mmap] = {}  # by what a record says of its file
        self.processes: dict[int, int] = {}  # by pid, since an id may be used again
        self.order = 0

    def take(self, window: WordList) -> None:
        index: I64
        for index in range(window.count):
            self.arena.prefetch(window.items[min(index + LOOKAHEAD, window.count - 1)])
            self.arena.scratch_used = 0
            at: I64 = self.arena.claim(window.items[index])
            kind: I32 = u32_at(self.data, at)
            if kind not in (EXIT, MMAP2) or u16_at(self.data, at + 4) & MODE_MASK in GUEST_MODES:
                continue
            self.order += 1
            if kind == EXIT:
                if process := self.processes.pop(u32_at(self.data, at + EXIT_TID_AT), 0):
                    self.history.exits[process] = self.order
            elif u32_at(self.data, at + PROTECTION_AT) & PROT_EXEC:
                self.take_mapping(at)

    def take_mapping(self, at: I64) -> I32:
        end: I64 = text_end(self.data, at + PATH_AT, at + u16_at(self.data, at + 6))
        said = bytes(self.arena.memory[at + SIZE_AT : end])
        if said not in self.mappings:
            body = self.recording.parser.record_at(at).body
            assert isinstance(body, Mmap)
            self.mappings[said] = body
        mapping = self.mappings[said]
        process = self.processes.setdefault(u32_at(self.data, at + PID_AT), self.order)
        self.sample.read_sample_id(at)
        use = Use(mapping, process, self.order, self.sample.time)
        self.history.uses.setdefault(mapping.path, []).append(use)
        return 0


def read_history(recording: Recording, started_at: float) -> PathHistory:
    """A stream cannot be read twice, so its history is empty."""
    history = PathHistory(started_at)
    if recording.is_live:
        return history
    with recording.reopened() as again:
        scan: Scan = Scan(again, history)
        with suppress(ReperfError):  # the damage is reported when replay comes to it
            for window in again.windows():
                scan.take(window)
    again.arena.release()
    return history
