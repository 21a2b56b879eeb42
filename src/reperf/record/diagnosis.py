"""What this machine lets us record, found by trying it, and how to fix what it does not."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

from reperf import COMPILED
from reperf.errors import ReperfError
from reperf.kernel.event_names import Event, parse_events
from reperf.kernel.refusals import (
    NO_PMU,
    blanket_refusal,
    has_pmu,
    kernel_setting,
    whole_cpu_refusal,
)
from reperf.kernel.targets import online_cpus
from reperf.perfdata.constants import BranchSampleType, EventType
from reperf.record.events import attributes, fallbacks
from reperf.record.events.pacing import default_ring_size
from reperf.record.existing import read_kallsyms
from reperf.record.options import CallGraph, RecordOptions
from reperf.record.ring import RingPlan, open_rings
from reperf.tracepoints.tracefs import Tracefs
from reperf.tuples import NamedTuple

_FAIR_RING_SIZE = 256 << 10


class Finding(NamedTuple):
    topic: str
    works: bool
    detail: str  # if it does not work: why, and the remedy


def machine_findings() -> Iterator[Finding]:
    """The first says whether we can record at all. If not, it is the only one."""
    if cause := blanket_refusal():
        yield Finding("own processes", False, cause)
        return
    trials = {
        "own processes": _user_samples,
        "kernel samples": _kernel_samples,
        "kernel symbols": _kernel_symbols,
        "whole machine": _whole_machine,
        "hardware events": _hardware_events,
        "branch records": _branch_records,
        "DWARF stacks": _stack_copies,
        "buffers": _buffers,
        "tracepoints": _tracepoints,
    }
    for topic, trial in trials.items():
        yield finding(topic, trial)


def finding(topic: str, trial: Callable[[], str]) -> Finding:
    try:
        return Finding(topic, True, trial())
    except ReperfError as error:
        return Finding(topic, False, str(error))


def _settled(name: str, options: RecordOptions | None = None) -> Event:
    """Opens the event on ourselves, stopped, as `record` would."""
    options = (options or RecordOptions())._replace(events=tuple(parse_events(name)))
    group = attributes.sampling_groups(options)[0]
    return fallbacks.settle(group, 0, (group.cpus or online_cpus())[0])[0].events[0]


def _user_samples() -> str:
    _settled("cpu-clock:u")
    return f"kernel.perf_event_paranoid is {kernel_setting('perf_event_paranoid')}"


def _kernel_samples() -> str:
    _settled("cpu-clock:k")
    return "and so a stack for every wait of --off-cpu"


def _kernel_symbols() -> str:
    read_kallsyms()
    return ""


def _whole_machine() -> str:
    if cause := whole_cpu_refusal():
        raise ReperfError(cause)
    return "-a and -C"


def _hardware_events() -> str:
    if not has_pmu():
        raise ReperfError(NO_PMU)
    if _settled("cycles").attr.type == EventType.SOFTWARE:
        raise ReperfError("the PMU cannot sample cycles, so record uses cpu-clock")
    return ""


def _branch_records() -> str:
    _settled("cycles:u", RecordOptions(branches=BranchSampleType.ANY | BranchSampleType.USER))
    return "-b and -j"


def _stack_copies() -> str:
    _settled("cpu-clock:u", RecordOptions(call_graph=CallGraph.parse("dwarf")))
    return ""


def _buffers() -> str:
    with ExitStack() as cleanup:
        cpus = online_cpus()
        mode = "auto" if COMPILED else "dwarf"
        event = _settled("cpu-clock:u", RecordOptions(call_graph=CallGraph.parse(mode)))
        size = default_ring_size(len(cpus), [event.attr])
        rings = open_rings(cpus, RingPlan(size, _FAIR_RING_SIZE), cleanup)
        return f"{rings.samples[cpus[0]].size >> 10} KiB for each of {len(cpus)} CPUs"


def _tracepoints() -> str:
    _settled("sched:sched_switch")
    return Tracefs.find().root
