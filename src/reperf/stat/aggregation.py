"""Adds up the readings of an event: over everything, or for each CPU, core, socket or thread."""

from collections.abc import Iterator, Mapping, Sequence

from reperf.kernel.event_names import Event
from reperf.kernel.generic_events import CPU_CLOCK, TASK_CLOCK
from reperf.kernel.pmus import read_setting
from reperf.kernel.topology import cache_of, node_of, topology_id
from reperf.perfdata.events import name_without_pmu
from reperf.stat.counters import Place, Reading
from reperf.stat.counts import Count
from reperf.tuples import NamedTuple

_CLOCKS = {(clock.type, clock.config) for clock in (CPU_CLOCK, TASK_CLOCK)}


class Aggregation(NamedTuple):
    mode: str = ""  # cpu, core, cache, cluster, die, socket, node or thread; empty for everything
    cache_level: int | None = None  # by default the last
    merges_hybrid: bool = False
    scales: bool = True
    skips_idle: bool = False  # threads that counted nothing


class Readings(NamedTuple):
    event: Event
    supported: bool
    by_place: Mapping[Place, Reading]


class Host:
    """The machine that counts. That of a recording answers from its header."""

    def comm(self, thread: int) -> str:
        return read_setting(f"/proc/{thread}/comm")

    def topology_id(self, cpu: int, name: str) -> int:
        return topology_id(cpu, name)

    def node_of(self, cpu: int) -> int:
        return node_of(cpu)


def with_unit(event: Event) -> Event:
    is_clock = (event.attr.type, event.attr.config) in _CLOCKS
    return event._replace(unit="msec", scale=1e-6) if is_clock else event


class Aggregator:
    def __init__(
        self, options: Aggregation, places: Sequence[Place], host: Host | None = None
    ) -> None:
        self._host = host or Host()
        self._names = dict.fromkeys((place.thread for place in places), "")
        self._options = options
        self._places = places
        self._ranks: dict[str, tuple[int, ...]] = {}
        self._labels: dict[Place, str] = {}
        self._label_places()

    def counts(self, readings: Sequence[Readings]) -> list[Count]:
        """In perf's order: by event for CPUs and threads, and otherwise by core, socket or such."""
        if self._options.mode == "thread":
            self._label_places()
        if self._options.merges_hybrid:
            readings = _merged_over_cores(readings)
        counts = [count for each in readings for count in self._counts_of(each)]
        if self._options.mode in ("cpu", "thread"):
            return counts
        return sorted(counts, key=lambda count: self._ranks.get(count.label, ()))

    def thread_names(self) -> dict[int, str]:
        """A thread may change its name, and keeps the last one once it has ended."""
        self._names = {tid: self._host.comm(tid) or last for tid, last in self._names.items()}
        return self._names

    def _counts_of(self, readings: Readings) -> list[Count]:
        event, supported, by_place = readings
        event = with_unit(event)
        parts: dict[str, list[Reading]] = {} if self._options.mode else {"": []}
        for place, reading in by_place.items():
            part = parts.setdefault(self._labels[place], [])
            part.append(reading.scaled() if self._options.scales else reading)
        counts = []
        for label, part in parts.items():
            value, enabled, running = map(sum, zip(Reading(), *part, strict=True))
            counters = len(part) if supported else 0
            counts.append(
                Count(
                    event, supported, value * event.scale, enabled, running, None, label, counters
                )
            )
        if self._options.mode != "thread":
            return counts
        threads = {self._labels[place]: place.thread for place in by_place}
        counts = [count._replace(thread=threads[count.label]) for count in counts]
        shown = (count for count in counts if count.value or not self._options.skips_idle)
        return sorted(shown, key=lambda count: -count.value)

    def _label_places(self) -> None:
        if self._options.mode == "thread":
            names = self.thread_names()
            self._labels = {each: f"{names[each.thread]}-{each.thread}" for each in self._places}
            return
        for place in self._places:
            pieces = list(self._pieces(place.cpu))
            label = self._labels[place] = "-".join(f"{word}{id}" for word, id in pieces)
            self._ranks[label] = tuple(id for _, id in pieces)

    def _pieces(self, cpu: int) -> Iterator[tuple[str, int]]:
        """Those of a label such as S0-D0-C1."""
        mode, host = self._options.mode, self._host
        if mode == "cpu":
            yield "CPU", cpu
        elif mode == "node":
            yield "N", host.node_of(cpu)
        elif mode:
            yield "S", host.topology_id(cpu, "physical_package_id")
        if mode in ("die", "cluster", "cache", "core"):
            yield "D", max(host.topology_id(cpu, "die_id"), 0)
        if mode == "cluster":
            yield "CLS", host.topology_id(cpu, "cluster_id")
        elif mode == "cache":
            yield from zip(("L", "ID"), cache_of(cpu, self._options.cache_level), strict=True)
        elif mode == "core":
            yield "C", host.topology_id(cpu, "core_id")


def _merged_over_cores(readings: Sequence[Readings]) -> list[Readings]:
    twins: dict[object, list[Readings]] = {}
    for index, each in enumerate(readings):
        name = name_without_pmu(each.event.name) if each.event.cpus else ""
        key = (name, each.event.cgroup, each.event.metric_id) if name else index
        is_repeated = any(twin.event.name == each.event.name for twin in twins.get(key, ()))
        twins.setdefault((key, "again") if is_repeated else key, []).append(each)
    return [_merged(same) if same[1:] else same[0] for same in twins.values()]


def _merged(twins: list[Readings]) -> Readings:
    """A thread's events on the kinds of core are all enabled at once, but run in turn."""
    by_place: dict[Place, Reading] = {}
    for twin in twins:
        for place, (value, enabled, running) in twin.by_place.items():
            total = by_place.get(place, Reading())
            by_place[place] = Reading(
                total.value + value, max(total.enabled, enabled), total.running + running
            )
    event = twins[0].event
    event = event._replace(name=name_without_pmu(event.name), cpus=())
    return Readings(event, any(twin.supported for twin in twins), by_place)
