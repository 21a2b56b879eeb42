"""The events that this machine really has."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from reperf.kernel.event_names import USER_ONLY, parse_events
from reperf.kernel.generic_events import CACHE_OPERATIONS, CACHES, HARDWARE_EVENTS, SOFTWARE_EVENTS
from reperf.kernel.pmus import list_pmus
from reperf.kernel.refusals import HARDWARE_TYPES, UNSUPPORTED, has_pmu, open_error
from reperf.kernel.syscall import ANY
from reperf.kernel.variants import variants
from reperf.perfdata.constants import AttrFlag
from reperf.stat.metrics import CLOCK, METRICS, TOOL_EVENTS
from reperf.tracepoints.tracefs import Tracefs
from reperf.tuples import NamedTuple

KINDS = {
    "hw": "Hardware event",
    "sw": "Software event",
    "cache": "Hardware cache event",
    "tool": "Tool event",
    "pmu": "Kernel PMU event",
    "tracepoint": "Tracepoint event",
    "metric": "Metric",
}
_DESCRIPTIONS = {
    "cpu-cycles": "Cycles of the core, at whatever frequency it runs",
    "instructions": "Instructions that were retired",
    "cache-references": "Accesses to a cache: the last level on x86, and the first on Arm",
    "cache-misses": "Those of cache-references that missed",
    "branch-instructions": "Branches that were retired",
    "branch-misses": "Branches that were mispredicted",
    "bus-cycles": "Cycles of the bus",
    "stalled-cycles-frontend": "Cycles in which fetching and decoding supplied nothing",
    "stalled-cycles-backend": "Cycles in which execution could take nothing",
    "ref-cycles": "Cycles at a fixed frequency",
    "cpu-clock": "Nanoseconds, by a timer on each CPU",
    "task-clock": "Nanoseconds for which a thread ran",
    "page-faults": "Page faults of every kind",
    "context-switches": "Times that a thread left its CPU",
    "cpu-migrations": "Times that a thread moved to another CPU",
    "minor-faults": "Page faults that needed no disk",
    "major-faults": "Page faults that waited for a disk",
    "alignment-faults": "Unaligned accesses that the kernel had to complete",
    "emulation-faults": "Instructions that the kernel had to emulate",
    "dummy": "Nothing: it only carries records about threads and mappings",
    "bpf-output": "What BPF programs write",
    "cgroup-switches": "Context switches to a thread of another cgroup",
    "duration_time": "Nanoseconds for which the events were enabled",
    "user_time": "Nanoseconds that the command spent in its own code",
    "system_time": "Nanoseconds that the command spent in the kernel",
}


class ListedEvent(NamedTuple):
    names: tuple[str, ...]  # each is good for -e, or if it is a metric, for -M
    kind: str
    pmus: tuple[str, ...] = ()
    encoding: str = ""  # another way to write it, or a metric's formula

    @property
    def description(self) -> str:
        return _DESCRIPTIONS.get(self.names[0], "")

    def matches(self, pattern: str) -> bool:
        """A pattern with no wildcard may be any part of a name. Letter case does not matter."""
        glob = pattern if set(pattern) & set("*?[") else f"*{pattern}*"
        return any(fnmatchcase(name.lower(), glob.lower()) for name in self.names)


def list_events(kind: str) -> list[ListedEvent]:
    return sorted(_events_of(kind))


def _events_of(kind: str) -> Iterator[ListedEvent]:
    if kind == "tracepoint":
        yield from (
            ListedEvent((str(each),), kind, (kind,)) for each in Tracefs.find().tracepoints()
        )
    elif kind == "pmu":
        for pmu in list_pmus():
            for name in pmu.alias_names():
                encoding = f"{pmu.name}/{pmu.read(f'events/{name}')}/"
                yield ListedEvent((f"{pmu.name}/{name}/",), kind, (pmu.name,), encoding)
    elif kind == "tool":
        yield from (ListedEvent((name,), kind, (kind,)) for name in TOOL_EVENTS)
    elif kind == "metric":
        yield from _metrics()
    elif kind == "sw":
        for config, names in enumerate(SOFTWARE_EVENTS):
            if _pmus_with(names[0]):
                yield ListedEvent(names, kind, ("software",), f"software/config={config:#x}/")
    else:
        for names in HARDWARE_EVENTS if kind == "hw" else _cache_events():
            if pmus := _pmus_with(names[0]):
                yield ListedEvent(names, kind, pmus)


def _metrics() -> Iterator[ListedEvent]:
    for metric in METRICS:
        names = [name.replace(CLOCK, "task-clock") for name in (metric.event, metric.divisor)]
        if all(name in TOOL_EVENTS or _pmus_with(name) for name in names):
            factor = "" if metric.factor == 1 else f"{metric.factor:g} * "
            yield ListedEvent((metric.name,), "metric", (), factor + " / ".join(names))


def _cache_events() -> Iterator[tuple[str, ...]]:
    for cache, *_ in CACHES:
        for singular, plural, *_ in CACHE_OPERATIONS:
            yield from ((f"{cache}-{plural}",), (f"{cache}-{singular}-misses",))


def _pmus_with(name: str) -> tuple[str, ...]:
    """Those that can count a generic event."""
    events = [group.events[0] for group in parse_events(name)]
    is_hardware = events[0].attr.type in HARDWARE_TYPES
    if is_hardware and not has_pmu():
        return ()
    cores = [pmu.name for pmu in list_pmus() if pmu.is_core] or ["cpu"]
    found = []
    for event, pmu in zip(events, cores if is_hardware else ["software"], strict=True):
        attr = event.attr._replace(flags=USER_ONLY | AttrFlag.DISABLED)
        # A refusal for lack of rights proves nothing.
        if any(open_error(variant) not in UNSUPPORTED for variant in variants(attr, ANY)):
            found.append(pmu)
    return tuple(found)
