"""A profile together with its samples, one by one."""

from typing import TYPE_CHECKING, NamedTuple

from reperf.native.lists import IntList
from reperf.perfdata.constants import EventType
from reperf.profile.coverage import NamelessSamples
from reperf.profile.model import Profile
from reperf.profile.sample_log import SampleLog
from reperf.profile.session import Session
from reperf.profile.stacks import StackTable
from reperf.profile.totals import Totals, intern_stacks
from reperf.profile.waiting import with_wall_clock
from reperf.profile.weighing import recorded_parts

if TYPE_CHECKING:
    from reperf.tracing.event_format import EventFormat


class Samples(NamedTuple):
    profile: Profile
    log: SampleLog
    formats: "dict[int, EventFormat]"  # of the events that are tracepoints, by their index

    def everything(self) -> IntList:
        return IntList(range(len(self.log)))

    def of_event(self, event: int) -> IntList:
        return self.log.of_events(recorded_parts(self.profile.events, event))


def read_samples(
    session: Session, lines: bool = False, detailed: bool = False, branches: bool = False
) -> Samples:
    log = SampleLog(detailed)
    profile = _logged_profile(session, log, lines, branches)
    formats = {
        index: session.tracepoint_formats[event.attr.config]
        for index, event in enumerate(profile.events)
        if event.attr.type == EventType.TRACEPOINT
        and event.attr.config in session.tracepoint_formats
    }
    return Samples(profile, log, formats)


def _logged_profile(session: Session, log: SampleLog, lines: bool, branches: bool) -> Profile:
    """What `Session.profile` gives, with each sample added to `log` on the way."""
    trie, totals, stacks = StackTable(), Totals(), IntList()
    for batch in session.batches(branches=branches, waits=True):
        intern_stacks(batch, trie, stacks)
        totals.add_batch(batch, stacks, False)
        log.add_batch(batch, stacks)
    trie.drop_index()
    names = session.name_frames(lines)
    nameless = NamelessSamples(names)
    nameless.add_totals(totals, trie)
    session.warn_of_missing_names(nameless)
    tables = (session.threads, session.task_names, session.objects, session.frames)
    return with_wall_clock(Profile(session.events, session.counts(), *tables, names, trie, totals))
