"""The events that `stat` counts unless told otherwise, and the ratios between them."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence

from reperf.errors import UsageError
from reperf.kernel.event_names import Event, EventGroup, parse_events
from reperf.perfdata.attr import EventAttr
from reperf.stat.counts import Count, Counts
from reperf.tuples import NamedTuple

# Times that we take ourselves, and that -e names like events.
TOOL_EVENTS = ("duration_time", "user_time", "system_time")

CLOCK = "clock"  # task-clock, or cpu-clock for whole CPUs
_DURATION = "duration_time"
_CYCLES = "cpu-cycles"
_TOOL_EVENT = re.compile(rf"(?:^|,)\s*({'|'.join(TOOL_EVENTS)})\s*(?=,|$)", re.IGNORECASE)


class Metric(NamedTuple):
    """An event's count, times `factor`, over that of another. Clocks count nanoseconds."""

    name: str
    unit: str
    event: str
    divisor: str
    factor: float = 1
    detail: int = 0  # how many -d it takes

    @property
    def label(self) -> str:
        return f"{self.unit}  {self.name}".lstrip()


def _miss_rate(name: str, accesses: str, detail: int) -> Metric:
    misses = re.sub("e?s$", "-misses", accesses)
    return Metric(f"{name}_miss_rate", "%", misses, accesses, 100, detail)


METRICS = (
    Metric("cs_per_second", "cs/sec", "context-switches", CLOCK, 1e9),
    Metric("migrations_per_second", "migrations/sec", "cpu-migrations", CLOCK, 1e9),
    Metric("page_faults_per_second", "faults/sec", "page-faults", CLOCK, 1e9),
    Metric("CPUs_utilized", "CPUs", CLOCK, _DURATION),
    _miss_rate("branch", "branches", 0),
    Metric("branch_frequency", "M/sec", "branches", CLOCK, 1e3),
    Metric("cycles_frequency", "GHz", _CYCLES, CLOCK),
    Metric("insn_per_cycle", "instructions", "instructions", _CYCLES),
    Metric("frontend_cycles_idle", "", "stalled-cycles-frontend", _CYCLES),
    Metric("backend_cycles_idle", "", "stalled-cycles-backend", _CYCLES),
    _miss_rate("l1d", "L1-dcache-loads", 1),
    _miss_rate("llc", "LLC-loads", 1),
    _miss_rate("l1i", "L1-icache-loads", 2),
    _miss_rate("dtlb", "dTLB-loads", 2),
    _miss_rate("itlb", "iTLB-loads", 2),
    _miss_rate("l1_prefetch", "L1-dcache-prefetches", 3),
)


class Row(NamedTuple):
    counted: Count
    metric: Metric | None = None
    ratio: float = math.nan


def named_metrics(texts: Iterable[str]) -> list[Metric]:
    """From the text of each -M."""
    known = {metric.name.lower(): metric for metric in METRICS}
    names = [name.strip() for text in texts for name in text.split(",")]
    for name in names:
        if name.lower() not in known:
            raise UsageError(
                f"there is no metric '{name}' (see 'reperf list metric'); "
                "those of a CPU's vendor need perf's tables"
            )
    return [known[name.lower()] for name in names]


def default_metrics(detail: int, with_basics: bool) -> list[Metric]:
    return [each for each in METRICS if each.detail <= detail and (each.detail or with_basics)]


def metric_events(metrics: Sequence[Metric], whole_machine: bool) -> list[EventGroup]:
    """The events that they need, each with its `metric_id`."""
    own = {metric.event for metric in metrics} | {_DURATION}
    names = [
        name
        for metric in metrics
        for name in ([] if metric.divisor in own else [metric.divisor]) + [metric.event]
    ]
    clock = "cpu-clock" if whole_machine else "task-clock"
    return [
        EventGroup((group.events[0]._replace(metric_id=name),))
        for name in dict.fromkeys(names)
        for group in parse_events(clock if name == CLOCK else name)
    ]


def rows(result: Counts, metrics: Sequence[Metric], named: Sequence[Metric] = ()) -> Iterator[Row]:
    """Each count to show. An event that this machine lacks is left out if nobody asked for it."""
    by_event = {metric.event: metric for metric in metrics}
    kept = {"", _CYCLES, *(name for metric in named for name in (metric.event, metric.divisor))}
    amounts = {_key(count, count.event.metric_id): _amount(count) for count in result.counts}
    for count in result.counts:
        if not (count.supported or count.event.metric_id in kept):
            continue
        metric = by_event.get(count.event.metric_id)
        if metric is None:
            yield Row(count)
            continue
        # A hybrid CPU has each hardware event once for each kind of core, but one clock.
        on_any_core = count._replace(event=count.event._replace(cpus=()))
        divisor = amounts.get(_key(count, metric.divisor))
        divisor = divisor or amounts.get(_key(on_any_core, metric.divisor))
        if metric.divisor == _DURATION:
            divisor = result.duration * 1e9
        yield Row(count, metric, _amount(count) * metric.factor / (divisor or math.nan))


def _key(count: Count, metric_id: str) -> tuple[object, ...]:
    return metric_id, count.event.cpus, count.event.cgroup, count.label


def _amount(count: Count) -> float:
    return count.value / count.event.scale if count.running else math.nan


def is_tool_event(event: Event) -> bool:
    return event.attr.type < 0


def parse_with_tool_events(text: str) -> list[EventGroup]:
    pieces = _TOOL_EVENT.split(text)
    groups = []
    for index, piece in enumerate(pieces):
        if index % 2:
            groups.append(EventGroup((Event(piece.lower(), EventAttr(type=-1), unit="ns"),)))
        elif piece or len(pieces) == 1:
            groups += parse_events(piece.removeprefix(",") if index else piece)
    return groups
