"""Tells of a full ring that has fallen quiet. The kernel does so only with its next record."""

import time

from reperf.perfdata.constants import ReadFormat
from reperf.record.events.event_set import EventSet
from reperf.record.side_band import RecordMaker


class UntoldLosses:
    def __init__(self, events: EventSet, maker: RecordMaker, clock: int) -> None:
        self._events = events
        self._maker = maker
        self._clock = clock
        self._lost = 0  # when a ring last seemed full

    def take(self) -> bytes:
        """After the rings were emptied: LOST records of no samples, at both ends of the doubt."""
        lasts = [ring.take_untold_loss() for ring in self._events.rings.samples.values()]
        starts = [self._maker.time_of(last) for last in lasts if last]
        if not starts or not self._may_have_lost():
            return b""
        return self._maker.lost(min(starts)) + self._maker.lost(time.clock_gettime_ns(self._clock))

    def _may_have_lost(self) -> bool:
        """A ring that was nearly full may have lost nothing. Since Linux 6.0 the events tell."""
        counted = ReadFormat.LOST | ReadFormat.GROUP
        if any(each.attr.read_format & counted != ReadFormat.LOST for each in self._events.events):
            return True
        before, self._lost = self._lost, sum(self._events.lost_counts())
        return self._lost != before
