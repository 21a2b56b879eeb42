"""Tells of a full ring that has fallen quiet. The kernel does so only with its next record."""

import time
from collections.abc import Iterable

from reperf.record.ring import Ring
from reperf.record.side_band import RecordMaker


def untold_losses(rings: Iterable[Ring], maker: RecordMaker, clock: int) -> bytes:
    """For rings that were just emptied: LOST records of no samples, at both ends of the doubt."""
    starts = [maker.time_of(last) for ring in rings if (last := ring.take_untold_loss())]
    if not starts:
        return b""
    return maker.lost(min(starts)) + maker.lost(time.clock_gettime_ns(clock))
