"""Whether the file that is at a path now came there only after a mapping of that path.

perf reads a path's id as it stops. So that id, like the file, may be of a later build.
"""

import os
from contextlib import suppress
from functools import cache

from reperf.files import birth_time
from reperf.machine.namesakes import has_build_id
from reperf.machine.wall_clock import WallClock
from reperf.objects.build_id import BuildId
from reperf.objects.host import FILE_TIME_STEP, PACKAGED_FOLDERS
from reperf.objects.identity import ObjectKind, ObjectRef
from reperf.objects.locate.originals import is_another_file
from reperf.objects.store import ObjectStore
from reperf.perfdata.metadata import Metadata
from reperf.perfdata.reader import Recording
from reperf.perfdata.records import Mmap

_SAME_TICK = 0.001  # seconds


class Rewrites:
    """Each `time` is that of a mapping. Only the recording's own machine can tell."""

    def __init__(self, metadata: Metadata, store: ObjectStore, clock: WallClock) -> None:
        self._metadata = metadata
        self._store = store
        self._clock = clock
        self._statuses: dict[str, os.stat_result | None] = {}
        self._has_listed_id: dict[str, bool] = {}
        self._moved_in_at = cache(_moved_in_at)  # it looks at each file of a folder

    def mapped_at(self, path: str, time: int) -> float:
        """At the latest, by the wall clock."""
        status = self._status(path)
        return self._clock.latest(time, _write_times(path, status)[-1] if status else None)

    def was_written_later(self, path: str, time: int) -> bool:
        status = self._status(path)
        return status is not None and any(
            self._clock.latest(time, written_at) < written_at and self._is_taken(path, written_at)
            for written_at in _write_times(path, status)
        )

    def was_moved_in_later(self, mapping: Mmap, time: int) -> bool:
        """`mv` leaves the file its time of writing, and perf's link moves its change time.

        Then only the folder's time shows that the mapped file was no container's.
        """
        path, (_, _, number, generation) = mapping.path, mapping.inode
        status = self._status(path)
        if not (status and number and path in self._metadata.build_ids):
            return False
        with suppress(OSError):
            if status.st_ctime > self._clock.start and is_another_file(path, number, generation):
                moved_at = self._moved_in_at(path, status)
                # The start serves best, since a mapping from /proc has no time.
                started_at = self._clock.created_at or self._clock.latest(time, moved_at)
                return started_at < moved_at and self._is_taken(path, status.st_ctime)
        return False

    def _status(self, path: str) -> os.stat_result | None:
        is_first_build = self._metadata.is_ours and path in self._metadata.build_ids
        if is_first_build or not self._store.search_paths.checks_own_files:
            return None
        if path not in self._statuses:
            self._statuses[path] = None
            with suppress(OSError, ValueError):
                self._statuses[path] = os.stat(path)
        return self._statuses[path]

    def _is_taken(self, path: str, changed_at: float) -> bool:
        """Whether the recording stands for the file as it has been since then."""
        metadata = self._metadata
        if metadata.ended_at is None or changed_at > metadata.ended_at:
            return False
        if (listed := metadata.build_ids.get(path)) is None:
            may_list_later = isinstance(metadata, Recording) and metadata.is_pipe
            return not may_list_later and changed_at <= self._clock.end
        if path not in self._has_listed_id:
            self._has_listed_id[path] = bool(has_build_id(path, listed))
        if not self._has_listed_id[path]:
            return False
        if self._clock.was_sampling(changed_at):
            return True
        # A copy of a recording has a later time, but perf's cache still tells when it stopped.
        if (stored_at := self._stored_at(path, listed)) is not None:
            return changed_at - FILE_TIME_STEP <= stored_at
        return self._clock.was_running(changed_at)

    def _stored_at(self, path: str, listed: BuildId) -> float | None:
        """When this build came into the cache, if this recording may have put it there."""
        ref = ObjectRef(ObjectKind.FILE, path, path, listed)
        entry = next(self._store.search_paths.cached_binaries(ref), None)
        stored_at = birth_time(os.path.dirname(entry)) if entry else None
        ended_at = self._metadata.ended_at or 0
        return stored_at if stored_at and self._clock.start <= stored_at <= ended_at else None


def _moved_in_at(path: str, status: os.stat_result) -> float:
    """At the latest. The folder's time tells nothing if it is that of another file's creation."""
    folder, name = os.path.split(path)
    changed_at = os.path.getmtime(folder)
    births = (birth_time(f"{folder}/{each}") or 0 for each in os.listdir(folder) if each != name)
    is_explained = any(abs(changed_at - born_at) <= _SAME_TICK for born_at in births)
    return 0 if is_explained else min(status.st_ctime, changed_at)


def _write_times(path: str, status: os.stat_result) -> tuple[float, ...]:
    """`cp -p` shows only in the change time, which moves too as perf's caches link and unlink."""
    may_be_linked = status.st_nlink > 1 or path.startswith(PACKAGED_FOLDERS)
    return (status.st_mtime,) if may_be_linked else (status.st_mtime, status.st_ctime)
