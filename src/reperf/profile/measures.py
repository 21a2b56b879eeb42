"""Which events are added up, and which share a table."""

from collections.abc import Sequence

from reperf.profile.hybrid import is_hybrid_sum
from reperf.profile.model import Profile
from reperf.tuples import NamedTuple


class Measure(NamedTuple):
    """Events whose periods are added up. Usually there is just one."""

    name: str
    events: frozenset[int]

    def total_samples(self, profile: Profile) -> int:
        return sum(profile.counts[event].samples for event in self.events)

    def total_period(self, profile: Profile) -> int:
        return sum(profile.counts[event].period for event in self.events)


class Section(NamedTuple):
    """The measures that stand side by side in one table."""

    measures: list[Measure]
    group: str | None = None


def measures(profile: Profile, merge_hybrid: bool = False) -> list[Measure]:
    """Each event that perf lists. `merge_hybrid` joins those that differ only in the PMU."""
    twins: dict[object, list[int]] = {}
    for index, event in enumerate(profile.events):
        if not is_hybrid_sum(event):
            key = (merge_hybrid and _without_pmu(event.name)) or index
            twins.setdefault(key, []).append(index)
    return [
        Measure(" + ".join(profile.events[index].name for index in indexes), frozenset(indexes))
        for indexes in twins.values()
    ]


def summed_measures(profile: Profile) -> list[Measure]:
    """Each event, with one for all kinds of core in the place of those for each kind."""
    sums = {
        part: index
        for index, event in enumerate(profile.events)
        if is_hybrid_sum(event)
        for part in event.parts
    }
    shown = dict.fromkeys(sums.get(index, index) for index in range(len(profile.events)))
    return [Measure(profile.events[index].name, frozenset([index])) for index in shown]


def _without_pmu(name: str) -> str:
    """`cycles/P` for `cpu_core/cycles/P`; empty for a name without a PMU."""
    return name.partition("/")[2]


def sections(profile: Profile, shown: Sequence[Measure], group: bool | None) -> list[Section]:
    """With `group` unset, recorded groups share a table. Setting it makes one if there is none."""
    recorded = any(event.leader is not None for event in profile.events)
    if group and not recorded and len(shown) > 1:
        return [Section(list(shown))]
    found: dict[object, Section] = {}
    for measure in shown:
        leader = profile.events[min(measure.events)].leader
        if leader is None or group is False:
            found[measure] = Section([measure])
        else:
            name = profile.events[leader].group_name.replace("{anon_group}", "") or "anon group"
            found.setdefault(leader, Section([], name)).measures.append(measure)
    return list(found.values())
