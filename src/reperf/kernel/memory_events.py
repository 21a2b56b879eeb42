"""The events with which this machine's CPUs sample loads and stores."""

from collections.abc import Sequence

from reperf.kernel.pmus import Pmu
from reperf.tuples import NamedTuple

LOAD, STORE = "load", "store"
_USUAL_LATENCY = 30  # cycles


class MemoryEvent(NamedTuple):
    tag: str  # perf's name for it in `mem record -e`
    operations: tuple[str, ...]
    spelling: str  # for `record -e`


def memory_events(pmus: Sequence[Pmu], least_latency: int | None) -> list[MemoryEvent]:
    events = []
    for pmu in pmus:
        names, has_threshold = pmu.alias_names(), "ldlat" in pmu.files("format")
        if pmu.name == "ibs_op":  # AMD samples any operation, and tells which it was
            term = f"ldlat={least_latency}" if least_latency and has_threshold else ""
            events.append(MemoryEvent("mem-ldst", (LOAD, STORE), f"ibs_op/{term}/"))
        if pmu.is_core and "mem-loads" in names:
            latency = _USUAL_LATENCY if least_latency is None else least_latency
            loads = f"{pmu.name}/mem-loads{f',ldlat={latency}' if has_threshold else ''}/"
            # Since Sapphire Rapids, a load's data source is known only in a group with this leader.
            needs_leader = "mem-loads-aux" in names
            spelling = f"{{{pmu.name}/mem-loads-aux/,{loads}}}:P" if needs_leader else f"{loads}P"
            events.append(MemoryEvent("ldlat-loads", (LOAD,), spelling))
        if pmu.is_core and "mem-stores" in names:
            events.append(MemoryEvent("ldlat-stores", (STORE,), f"{pmu.name}/mem-stores/P"))
    return events
