"""Which event a view is weighted by, and in what unit."""

import logging
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from operator import attrgetter

from reperf.errors import ReperfError, UsageError
from reperf.perfdata.constants import EventType
from reperf.perfdata.events import OFF_CPU_NAME, WAKE_UP_NAME, Event
from reperf.profile.hybrid import is_hybrid_sum
from reperf.profile.model import Profile

log = logging.getLogger(__name__)

# The numbers of other events differ from one machine or boot to the next.
_FIXED_TYPES = (EventType.HARDWARE, EventType.SOFTWARE, EventType.HW_CACHE)
_WITHOUT_PMU = 0xFFFF_FFFF  # the upper half of their config names a kind of core


def unit_of(event: Event) -> str:
    return "nanoseconds" if event.is_clock else "count"


def sampled_events(profile: Profile) -> list[int]:
    """Those with samples that passed the filters. A sum over kinds of core precedes its parts."""

    def place(index: int) -> tuple[int, int]:
        event = profile.events[index]
        return (min(event.parts), 0) if is_hybrid_sum(event) else (index, 1)

    return sorted(set(profile.totals.events), key=place)


def choose_event(profile: Profile, name: str | None) -> int:
    """The event of this name, or else the first that has samples."""
    sampled = sampled_events(profile)
    if name is None:
        if not sampled:
            raise ReperfError("no samples: the recording has none, or the filters keep none")
        return sampled[0]
    event = find_event(profile.events, name)
    if event not in sampled:
        raise ReperfError(f"no samples of {name}: there are none, or the filters keep none")
    return event


def distinct_names(events: Sequence[Event]) -> list[str]:
    """Two groups may count the same event. The second of one name is `NAME#2`."""
    seen: Counter[str] = Counter()
    names = []
    for event in events:
        seen[event.name] += 1
        names.append(event.name if seen[event.name] == 1 else f"{event.name}#{seen[event.name]}")
    return names


def find_event(events: list[Event], name: str) -> int:
    """By its whole name, or failing that by its name without modifiers or terms."""
    names = distinct_names(events)
    if name in names:
        return names.index(name)
    alike = [index for index, each in enumerate(names) if each.startswith((f"{name}:", f"{name}/"))]
    if len(alike) != 1:
        known = ", ".join(
            each
            for each, event in zip(names, events, strict=True)
            if not event.is_dummy and each != WAKE_UP_NAME
        )
        raise UsageError(f"'{name}' is not one of the recorded events: {known}")
    return alike[0]


def choose_sole_event(profile: Profile, name: str | None) -> int:
    """For an output that has room for one event: says so if that leaves others out unasked."""
    event = choose_event(profile, name)
    whole = profile.events[event]
    written = (event, *whole.parts) if is_hybrid_sum(whole) else (event,)
    names = distinct_names(profile.events)
    others = [names[each] for each in sampled_events(profile) if each not in written]
    if others and name is None:
        log.info("writing %s; --event can choose %s", names[event], ", ".join(others))
    return event


def recorded_parts(events: list[Event], event: int) -> Sequence[int]:
    """The events whose samples make up this one."""
    return events[event].parts or [event]


def paired_events(ours: Mapping[int, Event], theirs: Mapping[int, Event]) -> dict[int, int]:
    """For each of our events that another recording has too, its number there.

    Equal names pair first. The rest go by what they count, since modifiers differ with the user's
    rights, and terms with the rate.
    """
    pairs: dict[int, int] = {}
    for identity in (attrgetter("name"), _counted):
        for number, event in ours.items():
            for twin, candidate in theirs.items():
                is_free = number not in pairs and twin not in pairs.values()
                if is_free and identity(candidate) == identity(event):
                    pairs[number] = twin
    return {number: pairs[number] for number in ours if number in pairs}


def _counted(event: Event) -> Hashable:
    is_sum = is_hybrid_sum(event)
    if event.is_tracepoint or (event.parts and not is_sum) or event.name == OFF_CPU_NAME:
        return event.name
    if event.attr.type in _FIXED_TYPES:
        return event.attr.type, event.attr.config & _WITHOUT_PMU if is_sum else event.attr.config
    return re.sub(r"(?<=/)[a-zA-Z]*$|:[a-zA-Z]+$", "", event.name)
