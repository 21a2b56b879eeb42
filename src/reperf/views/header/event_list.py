"""`evlist`: the events of a recording."""

from collections.abc import Iterator

from reperf.perfdata.constants import AttrFlag
from reperf.perfdata.events import Event
from reperf.session.session import Session
from reperf.text import printable
from reperf.tuples import NamedTuple
from reperf.views.header.attr_text import attr_text


class EventListStyle(NamedTuple):
    attributes: bool
    rates: bool
    groups: bool
    trace_fields: bool


def event_lines(session: Session, style: EventListStyle) -> Iterator[str]:
    events = session.events
    for index, event in enumerate(events):
        if not style.groups or event.leader is None:
            details = ", ".join(_details(session, event, style))
            yield printable(f"{event.name}: {details}" if details else event.name)
        elif event.leader == index:
            members = ",".join(member.name for member in events if member.leader == index)
            yield printable(f"{event.group_name.removeprefix('{anon_group}')}{{{members}}}")


def _details(session: Session, event: Event, style: EventListStyle) -> Iterator[str]:
    attr = event.attr
    if style.attributes:
        yield attr_text(attr, session.recording.pmu_names()).replace(" = ", ": ")
    elif style.rates:
        yield f"sample_{'freq' if AttrFlag.FREQ in attr.flags else 'period'}={attr.sample_period}"
    if (
        style.trace_fields
        and event.is_tracepoint
        and (found := session.tracepoint_formats.get(attr.config))
    ):
        yield f"trace_fields: {','.join(found.field_names)}"
