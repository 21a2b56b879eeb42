"""A profile together with its samples, one by one."""

from typing import TYPE_CHECKING

from reperf.base.lists import IntList
from reperf.perfdata.constants import EventType
from reperf.profile.event_choice import recorded_parts
from reperf.profile.model import Profile
from reperf.profile.sinks.needs import Needs
from reperf.profile.sinks.sample_log import SampleLog
from reperf.profile.sinks.sink import Sink
from reperf.session.session import Session
from reperf.tuples import NamedTuple

if TYPE_CHECKING:
    from reperf.tracepoints.event_format import EventFormat


class Samples(NamedTuple):
    profile: Profile
    log: SampleLog
    formats: "dict[int, EventFormat]"  # of the events that are tracepoints, by their index

    def everything(self) -> IntList:
        return IntList(range(len(self.log)))

    def of_event(self, event: int) -> IntList:
        return self.log.of_events(recorded_parts(self.profile.events, event))


def read_samples(session: Session, needs: Needs, detailed: bool = False, *sinks: Sink) -> Samples:
    log = SampleLog(needs, session.edges if detailed else None)
    profile = session.run(log, *sinks)
    formats = {
        index: session.tracepoint_formats[event.attr.config]
        for index, event in enumerate(profile.events)
        if event.attr.type == EventType.TRACEPOINT
        and event.attr.config in session.tracepoint_formats
    }
    return Samples(profile, log, formats)
