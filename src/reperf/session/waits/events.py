"""Which events of a recording tell of waits, and what a reader wants of them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from reperf.perfdata.constants import AttrFlag, EventType, SampleType
from reperf.perfdata.events import OFF_CPU_NAME, SOFTWARE_NAMES, WAKE_UP_NAME, Event
from reperf.profile.sinks.needs import WAIT_KIND, Needs
from reperf.session.tracepoints import tracepoint_events
from reperf.tuples import NamedTuple

if TYPE_CHECKING:
    from reperf.session.session import Session
    from reperf.tracepoints.event_format import EventFormat
    from reperf.tracepoints.fields import Field

_CONTEXT_SWITCHES = SOFTWARE_NAMES.index("context-switches")


class WaitEvents(NamedTuple):
    switch: int  # it samples a thread as it leaves its CPU
    waiting: int  # the event of the waits, which is the same one in a recording of ours
    state: "Field | None"  # of the thread that leaves, if `switch` is a tracepoint
    wake_up: int  # -1 if there is none
    woken: "Field | None"  # the thread id in a wake-up
    keeps_all_wake_ups: bool  # as samples
    keeps_wakers: bool  # the wake-ups that end a wait, at least
    splits: bool  # after its wake-up, the rest of a wait is a sample of its own
    quantum: int  # so is its part in each such stretch of time; 0 if no row goes by time


def plan_waits(session: "Session", needs: Needs) -> WaitEvents | None:
    """None if there are no waits to read. It may add the event of waiting time to the session."""
    events = session.events
    switch, waiting = _switch_event(session), waiting_event(session)
    if needs.verbatim or switch is None or waiting is None:
        return None
    if waiting != switch:
        if not needs.waits:
            return None
        attr = events[switch].attr._replace(type=EventType.SOFTWARE, config=_CONTEXT_SWITCHES)
        events.append(Event(OFF_CPU_NAME, attr))
    layout = tracepoint_events(session, "sched:sched_switch").get(switch)
    wake_up, wake_up_layout = next(iter(wake_up_event(session).items()), (-1, None))
    times = [
        each for each in needs.columns if each.field is SampleType.TIME and not each.is_computed
    ]
    return WaitEvents(
        switch,
        waiting,
        layout.field("prev_state") if layout else None,
        wake_up,
        wake_up_layout.field("pid") if wake_up_layout else None,
        keeps_all_wake_ups=not needs.waits or events[wake_up].name != WAKE_UP_NAME,
        keeps_wakers=needs.wakers,
        splits=WAIT_KIND in needs.columns and not needs.wakers,
        quantum=times[0].quantum if times and not (needs.wakers or needs.whole_waits) else 0,
    )


def waiting_event(session: "Session") -> int | None:
    """The number that the event of waiting time has, or will have once the samples are read."""
    switch = _switch_event(session)
    if switch is None or session.events[switch].name == OFF_CPU_NAME:
        return switch
    return len(session.events)


def wake_up_event(session: "Session") -> "Mapping[int, EventFormat]":
    """At most one. `sched_wakeup` will not do: it may come on the CPU of the thread it wakes."""
    found = tracepoint_events(session, "sched:sched_waking")
    return {event: found[event] for event in list(found)[:1]}


def _switch_event(session: "Session") -> int | None:
    """The event that takes a sample at every context switch, if the switches were recorded too."""
    events = session.events
    if not any(AttrFlag.CONTEXT_SWITCH in event.attr.flags for event in events):
        return None
    tracepoints = tracepoint_events(session, "sched:sched_switch")
    found = [
        index
        for index, (_, attr, *_) in enumerate(events)
        if (attr.type, attr.config) == (EventType.SOFTWARE, _CONTEXT_SWITCHES)
        or index in tracepoints
        if attr.sample_period == 1 and AttrFlag.FREQ not in attr.flags
    ]
    ours = (index for index in found if events[index].name == OFF_CPU_NAME)
    return next(ours, found[0] if found else None)
