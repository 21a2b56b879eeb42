"""What a reader of samples needs. Whatever nobody needs is not worked out."""

from collections.abc import Callable, Iterable
from operator import or_

from reperf.base.lists import IntList
from reperf.perfdata.constants import AttrFlag, SampleType
from reperf.perfdata.events import Event
from reperf.perfdata.fields.waits import KIND_SHIFT
from reperf.perfdata.records import Record
from reperf.profile.sinks.batch import SampleBatch
from reperf.tuples import NamedTuple


class TraceField(NamedTuple):
    """A tracepoint's field, written `[EVENT].NAME[/raw]`. With no name, all that it prints."""

    event: str = ""  # its name, a part of that, or %N for the Nth; empty for any
    name: str = ""
    raw: bool = False  # as recorded, and not as the tracepoint prints it

    @classmethod
    def parse(cls, text: str) -> "TraceField":
        event, _, name = text.rpartition(".")
        return cls(event, name.removesuffix("/raw"), name.endswith("/raw"))

    def __str__(self) -> str:
        return f"{self.event}.{self.name}{'/raw' if self.raw else ''}"


class Column(NamedTuple):
    """A field of one word that is read from each sample. It is 0 where it was not recorded."""

    field: SampleType  # none stands for the `misc` of the sample's header
    quantum: int = 1  # its values are rounded down to a multiple of this
    # For a field that holds an id: the id and the name that one of the `side_records` gives.
    naming: Callable[[Record], tuple[int, str] | None] | None = None
    trace: TraceField | None = None  # for RAW; its values are texts
    is_computed: bool = False  # it needs the field, but its values come from `Needs.computed`

    def is_in(self, event: Event) -> bool:
        if self == WAIT_KIND:
            return AttrFlag.CONTEXT_SWITCH in event.attr.flags
        also = SampleType.WEIGHT_STRUCT if self.field is SampleType.WEIGHT else self.field
        return bool(event.attr.sample_type & (self.field | also))


WAIT_KIND = Column(SampleType(0), 1 << KIND_SHIFT)  # `WaitKind.in_misc` reads its values


class Needs(NamedTuple):
    stacks: bool = False
    branches: bool = False
    branch_details: bool = False  # their addresses and counters
    data_frames: bool = False
    data_offsets: bool = False  # or else, memory that nothing can name has a frame per mapping
    columns: frozenset[Column] = frozenset()
    # Further columns, each with what gives a batch's values. That sees every batch in turn.
    computed: frozenset[tuple[Column, Callable[[SampleBatch], IntList]]] = frozenset()
    side_records: frozenset[int] = frozenset()  # the types of the other records to deliver
    # A recording of all context switches gains the event of waiting time, which one made by
    # `record --off-cpu` always has.
    waits: bool = False
    whole_waits: bool = False  # none is shown, so none is split among rows of time
    wakers: bool = False  # the wake-ups that end waits are samples too
    records: bool = False  # each sample's record stays in place
    verbatim: bool = False  # each record is one sample, and stays in place
    symbols: bool = False
    inlines: bool = False
    lines: bool = False
    start_lines: bool = False  # of Go functions, from which its compiler counts a call's line
    names_early: bool = False  # frames are named before each batch, and not only at the end
    # If any: the only events that are read, and of those only the thread, CPU, time and raw data.
    raw_events: frozenset[int] = frozenset()
    raw_chains: bool = False  # frame-pointer chains are judged, but keep their junk, as in perf

    def __or__(self, other: "Needs") -> "Needs":
        return Needs._make(map(or_, self, other))

    def with_inlines_only_in_chains(self, events: Iterable[Event]) -> "Needs":
        """As in perf's text, where a sample without a call chain goes by its symbol alone."""
        return self._replace(inlines=self.inlines and any(each.has_callchains for each in events))


NAMED_STACKS = Needs(stacks=True, waits=True, symbols=True, inlines=True)
