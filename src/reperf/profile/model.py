"""The profile that every report, view and export reads."""

from collections.abc import Iterable, Mapping, Sequence

from reperf.base.lists import IntList
from reperf.base.object_lists import picked
from reperf.machine.threads import Thread
from reperf.objects.identity import ObjectRef
from reperf.perfdata.events import Event
from reperf.profile.frames import FrameTable
from reperf.profile.names import FrameNames
from reperf.profile.quality.summary import Quality
from reperf.profile.sinks.needs import Column
from reperf.profile.stacks import StackTable
from reperf.profile.totals import Totals
from reperf.tuples import NamedTuple


class EventCounts(NamedTuple):
    """All that an event recorded in the chosen times and CPUs, whatever the other filters kept."""

    samples: int = 0
    period: int = 0
    lost_samples: int = 0


class MergedRecording(NamedTuple):
    thread_count: int  # its threads follow those of the recordings before it
    sampled_events: frozenset[int]
    chainless_events: frozenset[int]  # those of them that have no callchains in this recording


class Profile(NamedTuple):
    """It holds no open file and no stack memory, and it can be pickled."""

    events: list[Event]
    counts: list[EventCounts]  # one for each event
    threads: list[Thread]
    task_names: list[str]  # the last name of each task
    objects: list[ObjectRef]  # object 0 is "[unknown]"
    frames: FrameTable
    names: FrameNames
    stacks: StackTable
    totals: Totals
    values: Mapping[Column, Sequence[int | str]] = {}  # by the `value_sets` of `totals`
    quality: Quality = Quality()
    merged: Sequence[MergedRecording] = ()  # empty if it was read from one recording

    def values_in(self, column: Column, value_sets: Iterable[int]) -> list[int | str]:
        """A sum of no recordings has no columns yet."""
        return picked(self.values.get(column, ()), IntList(value_sets))

    @property
    def value_set_count(self) -> int:
        return max(map(len, self.values.values()), default=1)

    @property
    def recorded_counts(self) -> list[EventCounts]:
        """Those of the events that do not count others' samples again."""
        pairs = zip(self.events, self.counts, strict=True)
        return [counts for event, counts in pairs if not event.parts]

    @property
    def lost_samples(self) -> int:
        return sum(counts.lost_samples for counts in self.recorded_counts)
