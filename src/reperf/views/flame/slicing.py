"""How a page divides a recording's time."""

from collections.abc import Iterator
from itertools import count

from reperf.perfdata.constants import SampleType
from reperf.perfdata.metadata import Metadata
from reperf.perfdata.run_features import sample_times
from reperf.profile.sinks.needs import Column
from reperf.tuples import NamedTuple

MOST_SLICES = 640
FEWEST_SLICES = 40
_UNTOLD_QUANTUM = 1_000_000  # for a stream, which does not say how long it lasts


class Slicing(NamedTuple):
    start: int  # on the recording's clock
    length: int
    total: int


def time_column(recording: Metadata, ranges: list[tuple[int, int]]) -> Column:
    """The finest time that a page of this recording can use, within these ranges if any."""
    first, last = sample_times(recording)
    if ranges and first < last:
        first, last = max(first, min(ranges)[0]), min(last, max(end for _, end in ranges))
    finest = next(slicings(first, last, 1)).length if first < last else _UNTOLD_QUANTUM
    return Column(SampleType.TIME, finest)


def slicings(first: int, last: int, quantum: int) -> Iterator[Slicing]:
    """Ever coarser ways to cover these times, in round lengths that `quantum` divides."""
    for power in count(3):
        for length in (digit * 10**power for digit in (1, 2, 5)):
            total = last // length - first // length + 1
            if length % quantum == 0 and total <= MOST_SLICES:
                yield Slicing(first - first % length, length, total)
                if total <= FEWEST_SLICES:
                    return
