"""What `stat` has counted, and the mean of several runs."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence

from reperf.kernel.event_names import Event
from reperf.tuples import NamedTuple


class Count(NamedTuple):
    event: Event
    supported: bool
    value: float  # in the event's unit
    enabled: int
    running: int  # 0 if it was not counted
    spread: float | None = None  # the mean's standard error, as a percentage of the mean
    label: str = ""  # the CPU, core or thread that it is of, such as S0-D0-C1; empty for all
    counters: int = 1  # how many it adds up
    thread: int = 0  # if it is of one, whose name in `label` may change


class Counts(NamedTuple):
    """One run, one interval, or the mean of several runs. Times are in seconds."""

    counts: list[Count]
    elapsed: float
    duration: float  # the part of that for which the events were enabled
    user: float | None = None
    system: float | None = None
    runs: tuple[float, ...] = ()  # of a mean: the elapsed time of each
    elapsed_error: float = 0


def mean_of(runs: Sequence[Counts]) -> Counts:
    if len(runs) == 1:
        return runs[0]
    alike: dict[Hashable, list[Count]] = {}
    for run in runs:
        namesakes: Counter[Hashable] = Counter()
        for count in run.counts:
            key = count.event.name, count.event.cgroup, count.thread or count.label
            namesakes[key] += 1
            alike.setdefault((key, namesakes[key]), []).append(count)
    times = tuple(run.elapsed for run in runs)
    elapsed, error = _mean_and_error(times)
    duration = math.fsum(run.duration for run in runs) / len(runs)
    counts = [_mean_count(same) for same in alike.values()]
    return Counts(counts, elapsed, duration, runs=times, elapsed_error=error)


def _mean_count(same: list[Count]) -> Count:
    mean, error = _mean_and_error([count.value for count in same if count.running] or [0])
    return same[0]._replace(
        value=mean,
        enabled=sum(count.enabled for count in same) // len(same),
        running=sum(count.running for count in same) // len(same),
        spread=100 * error / mean if mean else 0,
    )


def _mean_and_error(values: Sequence[float]) -> tuple[float, float]:
    count = len(values)
    mean = math.fsum(values) / count
    squares = math.fsum((value - mean) ** 2 for value in values)
    return mean, math.sqrt(squares / (count - 1) / count) if count > 1 else 0
