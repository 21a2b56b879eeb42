"""Finds the perf map or the jitdump file of a process."""

from __future__ import annotations

import logging
import math
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from reperf.errors import ReperfError
from reperf.files import open_regular
from reperf.objects.file_marks import FileMark
from reperf.objects.host import is_in_container, own_pid, process_start
from reperf.objects.identity import ObjectKind, ObjectRef, perf_map_path
from reperf.objects.jit_files import STILL_RUNNING, CapturedFile, JitFiles
from reperf.objects.locate.search_paths import SearchPaths, inside
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

T = TypeVar("T")

_START_SIZE = 256  # of a jitdump; it has the time at which its process began it
_MAX_BUFFER_SIZE = 2 << 20  # that CPython asks for
_EXIT_SECONDS = 1.0  # allows for the error of clocks
_AFTERWARDS_SECONDS = 3600.0  # how long a process that outlived the recording may have run on


class JitSources(NamedTuple):
    """Where a JIT's file comes from: --symfs, the recording, or else its path."""

    files: JitFiles
    search_paths: SearchPaths
    ended_at: float | None  # of the recording

    def read(
        self, ref: ObjectRef, from_path: Callable[[str], T], from_copy: Callable[[CapturedFile], T]
    ) -> T | None:
        """These files have no build id, so only their place and time speak for them."""
        captured = self.files.captured(ref)
        own_path = ref.path if self.search_paths.symfs is None else None
        for path in self.search_paths.recorded(ref.path, verifiable=False):
            if path == own_path:
                path = self._own_path(ref)
                # A JVM that still runs may be asked for its map afterwards.
                is_settled = captured and (captured.pieces or captured.until != STILL_RUNNING)
                if is_settled or self.files.is_withheld(ref) or self.objection(ref):
                    continue
            if (found := _attempt(ref, path, partial(from_path, path))) is not None:
                return found
        if captured and captured.pieces:
            return _attempt(ref, "the recording's copy", partial(from_copy, captured))
        return None

    def rest_of(self, ref: ObjectRef, captured: CapturedFile) -> bytes:
        """What a JIT that ran on has added to its dump. That starts with what it had buffered."""
        is_running = captured.until == STILL_RUNNING and not captured.ticks.is_known
        if not (is_running and self.search_paths.checks_own_files):
            return b""
        first, last = bytes(captured.pieces[0][:_START_SIZE]), bytes(captured.pieces[-1])
        marks = FileMark().after(first), FileMark(sum(map(len, captured.pieces)), last)
        with suppress(OSError), open_regular(self._own_path(ref)) as file:
            if all(mark.is_in(file.fileno()) for mark in marks):
                return os.pread(file.fileno(), _MAX_BUFFER_SIZE, marks[1].size)
        return b""

    def objection(self, ref: ObjectRef) -> str | None:
        """Why the file that is at the path now is another process's."""
        try:
            written_at = os.path.getmtime(self._own_path(ref))
        except OSError:
            return None
        if ref.life is None:
            return None
        if written_at < ref.life.started_at:
            return f"{ref.path} is older than the process, so it is another's"
        if (exited_at := self.files.ended_at.get(ref.life)) is not None:
            is_newer = written_at > exited_at + _EXIT_SECONDS
        elif self.ended_at is None or written_at <= self.ended_at + _EXIT_SECONDS:
            is_newer = False
        elif (started_at := process_start(ref.life.pid)) is not None:
            is_newer = started_at > self.ended_at
        else:
            is_newer = written_at > self.ended_at + _AFTERWARDS_SECONDS
        return f"{ref.path} is newer than the process, so it is another's" if is_newer else None

    def _own_path(self, ref: ObjectRef) -> str:
        """A process that still runs in a container has its files there, under its id there."""
        life = ref.life
        if life is None or life in self.files.ended_at or not is_in_container(life.pid):
            return ref.path
        started_at = process_start(life.pid)
        if started_at is None or started_at > (self.ended_at or math.inf):
            return ref.path
        path = perf_map_path(own_pid(life.pid)) if ref.kind is ObjectKind.ANONYMOUS else ref.path
        return inside(f"/proc/{life.pid}/root", path) or ref.path


def _attempt(ref: ObjectRef, origin: str, read: Callable[[], T]) -> T | None:
    try:
        return read()
    except OSError as error:
        log.debug("%s: skipped %s: %s", ref.name, origin, error.strerror)
    except ReperfError as error:
        log.warning("no names for %s: %s", ref.name, error)
    return None
