"""When the events of a recording happened, to compare with the times of files."""

import math
import time
from contextlib import suppress
from functools import cached_property

from reperf.errors import CorruptInput
from reperf.files import birth_time
from reperf.objects.host import FILE_TIME_STEP
from reperf.perfdata.constants import AttrFlag
from reperf.perfdata.metadata import Metadata
from reperf.perfdata.run_features import reference_time, sample_times

_CLOCK_DRIFT = 1e-5  # of perf's own clock against the raw monotonic one
_EARLY_ERROR = 0.25  # seconds by which an estimate may be early, besides that drift
_LATE_ERROR = 60.0  # and late
_WALL_DRIFT = 1e-4  # of the wall clock against perf's, which NTP does not correct
_CPU_SKEW = 0.001  # seconds by which perf's clock may differ between CPUs


class WallClock:
    """Exact if the recording has clock data. Else its times are taken to count from this boot.

    For a recording from an earlier boot that estimate is late, and the time of its file caps it.
    """

    def __init__(self, metadata: Metadata) -> None:
        self._metadata = metadata
        self._written_at = metadata.ended_at or math.inf
        if self._written_at % 1 == 0:  # tar and some file systems cut a time to whole seconds
            self._written_at += 1
        self._first = self._last = time_of_day = reference = 0
        with suppress(CorruptInput):
            self._first, self._last = sample_times(metadata)
            _, time_of_day, reference = reference_time(metadata)
        if time_of_day:
            self._offset = (time_of_day - reference) / 1e9
            self._early_error, self._late_error = 0.0, FILE_TIME_STEP
        else:
            uptime = min(time.monotonic(), time.clock_gettime(time.CLOCK_MONOTONIC_RAW))
            by_boot, by_end = time.time() - uptime, self._written_at - self._last / 1e9
            self._offset = min(by_boot, by_end)
            # However far the clocks have drifted, the last sample came before the file's end.
            self._early_error = _EARLY_ERROR + min(_CLOCK_DRIFT * uptime, by_end - self._offset)
            self._late_error = _LATE_ERROR

    @property
    def start(self) -> float:
        """No sample was taken before then."""
        return self.earliest(self._first)

    @property
    def end(self) -> float:
        """The last sample was taken by then."""
        return self.latest(self._last) if self._last else self._written_at

    @property
    def created_at(self) -> float | None:
        """When the recorder created the file. None for a copy, made too late or too fast."""
        span = (self._last - self._first) / 1e9 + FILE_TIME_STEP
        limit = min(self.latest(0), (self._metadata.ended_at or 0) - span)
        return self._born_at if self._born_at and self._born_at < limit else None

    def was_sampling(self, file_time: float) -> bool:
        return bool(self._last) and file_time <= self.end

    def was_running(self, file_time: float) -> bool:
        """Whether the recorder is shown not to have stopped by then.

        It may run on long after its last sample. The file's time tells, but not after a plain `cp`.
        """
        has_own_time = self.created_at is not None or (self._born_at or 0) > self._written_at
        return has_own_time and file_time <= self._written_at

    def latest(self, moment: int, file_time: float | None = None) -> float:
        """The time 0 stands for what was there before the first sample.

        If the estimate cannot tell whether `file_time` is later, this takes time to be exact.
        """
        if not (moment := moment or self._first):
            return self._written_at
        latest = min(self._offset + moment / 1e9 + self._early_error, self._written_at)
        if file_time is None or not self._early_error:
            return latest
        if not self.earliest(moment) < file_time <= latest or file_time <= (self.created_at or 0):
            return latest
        by_end = self._written_at + FILE_TIME_STEP - max(self._last - moment, 0) / 1e9
        if self._present and (age := (self._present[0] - moment) / 1e9) >= 0:
            latest = min(latest, self._present[1] - age * (1 - _WALL_DRIFT) + _CPU_SKEW)
        return min(latest, by_end)

    def earliest(self, moment: int) -> float:
        """The time 0 gives the boot."""
        return min(self._offset + moment / 1e9, self._written_at) - self._late_error

    @cached_property
    def _born_at(self) -> float | None:
        return birth_time(self._metadata.name) if self._metadata.ended_at else None

    @cached_property
    def _present(self) -> tuple[int, float] | None:
        """One moment by the recording's clock and by the wall clock."""
        from reperf.kernel.perf_clock import read_perf_clock

        if any(AttrFlag.USE_CLOCKID in event.attr.flags for event in self._metadata.events):
            return None
        reading = read_perf_clock()
        return (reading, time.time()) if reading else None
