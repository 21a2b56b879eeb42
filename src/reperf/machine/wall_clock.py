"""When the events of a recording happened, to compare with the times of files."""

import math
import time
from contextlib import suppress

from reperf.errors import CorruptInput
from reperf.objects.host import FILE_TIME_STEP
from reperf.perfdata.metadata import Metadata
from reperf.perfdata.run_features import reference_time, sample_times

_CLOCK_DRIFT = 1e-5  # of perf's own clock against the raw monotonic one
_EARLY_ERROR = 0.25  # seconds by which an estimate may be early, besides that drift
_LATE_ERROR = 60.0  # and late


class WallClock:
    """Exact if the recording has clock data. Else its times are taken to count from this boot.

    For a recording from an earlier boot that estimate is late, and the time of its file caps it.
    """

    def __init__(self, metadata: Metadata) -> None:
        self._written_at = metadata.ended_at or math.inf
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

    def latest(self, moment: int) -> float:
        """The time 0 stands for what was there before the first sample."""
        if not (moment := moment or self._first):
            return self._written_at
        return min(self._offset + moment / 1e9 + self._early_error, self._written_at)

    def earliest(self, moment: int) -> float:
        """The time 0 gives the boot."""
        return min(self._offset + moment / 1e9, self._written_at) - self._late_error
