"""What a user asks of `report`, and the kind of report that follows from it and the recording."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence

from reperf.errors import ReperfError, UsageError
from reperf.perfdata.constants import AttrFlag, SampleType
from reperf.perfdata.events import OFF_CPU_NAME, WAKE_UP_NAME, WALL_CLOCK_NAME, Event
from reperf.perfdata.run_features import command_line
from reperf.profile.event_choice import find_event
from reperf.profile.measures import Measure, Section, measures, sections
from reperf.profile.model import Profile
from reperf.profile.sinks.needs import Needs
from reperf.profile.sinks.sink import Sink
from reperf.profile.sinks.stack_totals import StackTotals
from reperf.report.derived import CPU, DATA_ADDRESS, LATENCIES, WEIGHT, Surroundings
from reperf.report.labels import INLINED
from reperf.report.layout import LATENCY_FIELDS, MEAN_PARTS, SHARE_PARTS, KeyChoice, Layout
from reperf.report.options import DEFAULT_KEYS, DEFAULT_PARENT, Regrouping, RowOptions
from reperf.report.sample_rows import sample_needs, section_table
from reperf.report.sort_keys import SORT_KEYS
from reperf.report.table import Table
from reperf.report.tabulator import Tabulator, sort_keys
from reperf.session.session import Session
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

SAMPLE_KEYS = KeyChoice(tuple(SORT_KEYS), DEFAULT_KEYS)
LATENCY_FIRST = ("latency_children", "overhead_children", "latency", "overhead")
_LATENCY_SECOND = ("overhead_children", "latency_children", "overhead", "latency")


class Request(NamedTuple):
    """None leaves the choice to the recording."""

    sort: str | None = None  # as --sort and --fields take them
    fields: str | None = None
    counts: Sequence[str] = ()  # further columns of weights
    rows: RowOptions = RowOptions()  # its keys, and the order and key of its trees, are not used
    trees: bool | None = None
    tree_order: str | None = None
    tree_key: str | None = None
    branch_rows: bool | None = None
    branch_history: bool = False
    branches_in_trees: bool = False
    events: Sequence[str] = ()  # the only ones to show
    group: bool | None = None
    hybrid_merge: bool = False
    skip_empty: bool = True
    interactive: bool = False  # the user may ask for a tree later
    default_sort: str | None = None  # in place of the usual keys
    changes: Regrouping = Regrouping()  # its `sampled_name` and `parts` are not used
    symbol_filter: str = ""
    sorted_by: int = 0  # the event of a group that orders the rows
    shares: Sequence[str] = SAMPLE_KEYS.usual  # the columns that come first

    def layout(self, keys: KeyChoice) -> Layout:
        if self.default_sort:
            keys = keys._replace(default=keys.parse(self.default_sort, "--sort"))
        layout = keys._replace(usual=self.shares).layout(self.sort, self.fields, self.counts)
        if self.changes.parent and "parent" not in layout.keys:
            return layout._replace(
                columns=(*layout.columns, "parent"), order=(*layout.order, "parent")
            )
        return layout

    def regrouping(self, options: RowOptions) -> Regrouping | None:
        """None if the profile is tabulated as it is."""
        columns = self.layout(SAMPLE_KEYS).columns
        changes = self.changes._replace(
            sampled_name="" if self.filtered_key(options) else self.symbol_filter,
            parts=tuple(name for name in columns if name in (*SHARE_PARTS, *MEAN_PARTS)),
        )
        if not set(LATENCY_FIELDS).isdisjoint(columns):
            changes = changes._replace(parts=(*changes.parts, "latency"))
        if changes.parent is None and (changes.exclude_other or "parent" in columns):
            changes = changes._replace(parent=re.compile(DEFAULT_PARENT))
        derives = any(key.derived for key in sort_keys(options.keys))
        return changes if derives or changes != Regrouping() else None

    def filtered_key(self, options: RowOptions) -> str | None:
        """Where callers have rows, the symbol filter chooses among rows, and not samples."""
        names = [name for name in options.keys if name in ("symbol", "function")]
        return names[0] if self.symbol_filter and options.children and names else None

    def row_options(self, keys: KeyChoice, events: Sequence[Event]) -> RowOptions:
        children = self.rows.children and any(event.has_callchains for event in events)
        order = self.tree_order or ("caller" if children else "callee")
        return self.rows._replace(
            keys=self.layout(keys).keys,
            children=children,
            tree_order=None if self.trees is False else order,
            tree_key=self.tree_key or ("address" if self.branch_history else "function"),
        )

    def refuse_what_takes_one_recording(self) -> None:
        """A sum of recordings has no `Surroundings`."""
        options = self.row_options(SAMPLE_KEYS, ())
        if (changes := self.regrouping(options)) and changes.counts_threads(options):
            raise UsageError("latency and parallelism take one recording, read here")
        for name in options.keys:
            derived = name in SORT_KEYS and SORT_KEYS[name].derived
            if derived and not {CPU, DATA_ADDRESS}.isdisjoint(derived.sources):
                raise UsageError(f"--sort {name} takes one recording, read here")

    def sample_needs(self) -> Needs:
        options = self.row_options(SAMPLE_KEYS, ())._replace(children=self.rows.children)
        needs = sample_needs(options) | Needs(stacks=self.interactive)
        if changes := self.regrouping(options):
            columns = {each for key in sort_keys(options.keys) for each in key.sources(options)}
            if changes.by_weight or not set(changes.parts).isdisjoint(MEAN_PARTS):
                columns |= {WEIGHT, LATENCIES}
            stacks = bool(changes.parent or changes.ignore_callees)
            needs |= Needs(stacks=stacks, columns=frozenset(columns))
        return needs


class Report(NamedTuple):
    profile: Profile
    layout: Layout
    tables: Callable[[], list[Table]]
    samples: tuple[Tabulator, list[Measure]] | None = None  # for rows that are made on demand
    footer: str = ""


def read_report(session: Session, request: Request, *sinks: Sink) -> Report:
    """`sinks` see the samples too. They are only for a report on samples."""
    events = session.events
    asks_for_latency = request.shares == LATENCY_FIRST
    if sinks or request.changes != Regrouping() or request.symbol_filter or asks_for_latency:
        if request.branch_history or request.branches_in_trees or request.branch_rows:
            raise UsageError(
                "-p, -x, -U, -T, --ignore-callees, --symbol-filter, --latency and --mem-mode "
                "do not apply to branches"
            )
        request = request._replace(branch_rows=False)
    if request.branch_history or request.branches_in_trees:
        from reperf.report.branches.history_table import HISTORY_KEYS, history_tables

        keys = (
            HISTORY_KEYS if request.branch_history else HISTORY_KEYS._replace(default=DEFAULT_KEYS)
        )
        profile, tables = history_tables(session, request.row_options(keys, events))
        tables = _of_asked_events(tables, profile, request)
        return Report(profile, request.layout(keys), lambda: tables)
    names = [name for name in request.events if name not in (OFF_CPU_NAME, WALL_CLOCK_NAME)]
    asked = [events[find_event(events, name)] for name in names] if request.events else events
    has_branches = any(event.has_branches for event in asked)
    if has_branches if request.branch_rows is None else request.branch_rows:
        from reperf.report.branches.branch_table import BRANCH_KEYS, branch_tables

        profile, tables, footer = branch_tables(session, request.row_options(BRANCH_KEYS, events))
        tables = _of_asked_events(tables, profile, request)
        return Report(profile, request.layout(BRANCH_KEYS), lambda: tables, footer=footer)
    check_events(events, session.recording.name, request)
    has_switches = any(AttrFlag.CONTEXT_SWITCH in event.attr.flags for event in events)
    if has_switches and not asks_for_latency and "--latency" in command_line(session.recording):
        request = request._replace(shares=_LATENCY_SECOND)
    needs = request.sample_needs().with_inlines_only_in_chains(events)
    needs |= Needs(whole_waits=bool(names) and len(names) == len(request.events))
    options = request.row_options(SAMPLE_KEYS, events)
    if not (changes := request.regrouping(options)):
        profile = session.run(StackTotals(needs), *sinks)
        return sample_report(profile, session.recording.name, request)
    from reperf.report.surroundings import read_with_surroundings

    if (counts_threads := changes.counts_threads(options)) and not has_switches:
        raise ReperfError(
            f"{session.recording.name} has no context switches; record with --latency"
        )
    profile, surroundings = read_with_surroundings(
        session, options.keys, counts_threads, needs, *sinks
    )
    return sample_report(profile, session.recording.name, request, surroundings)


def check_events(events: Sequence[Event], origin: str, request: Request) -> None:
    if request.trees and not any(event.has_callchains for event in events):
        raise ReperfError(f"-g: {origin} has no call chains; record with -g or --call-graph dwarf")
    has_sources = any(SampleType.DATA_SRC in event.attr.sample_type for event in events)
    if request.changes.by_weight and not has_sources:
        raise ReperfError(f"--mem-mode: {origin} has no memory accesses; use `reperf mem record`")
    warn_of_unrecorded_keys(events, origin, request.row_options(SAMPLE_KEYS, events))


def warn_of_unrecorded_keys(events: Sequence[Event], origin: str, options: RowOptions) -> None:
    lacks = (
        key.unrecorded
        for key in sort_keys(options.keys)
        for column in key.sources(options)
        if not any(column.is_in(event) for event in events)
    )
    for lack in dict.fromkeys(lacks):
        log.warning("%s holds no %s", origin, lack)


def sample_report(
    profile: Profile, origin: str, request: Request, surroundings: Surroundings | None = None
) -> Report:
    options = request.row_options(SAMPLE_KEYS, profile.events)
    if not any(event.has_callchains for event in profile.events):
        options = options._replace(tree_order=None)
    shown = _shown_measures(profile, origin, request)
    parts: Mapping[str, Profile] = {}
    if changes := request.regrouping(options):
        from reperf.report.regrouping import regrouped

        profile, parts = regrouped(profile, options, changes, surroundings or Surroundings())
    tabulator, filtered = Tabulator(profile, options), request.filtered_key(options)

    def table(section: Section) -> Table:
        made = section_table(tabulator, section)._replace(sorted_by=request.sorted_by)
        for name, part in parts.items():
            made = _with_part(made, name, section_table(Tabulator(part, options), section))
        return _with_symbols(made, filtered, request.symbol_filter, options) if filtered else made

    def tables() -> list[Table]:
        return list(map(table, sections(profile, shown, request.group)))

    on_demand = None if parts or filtered else (tabulator, shown)
    return Report(profile, request.layout(SAMPLE_KEYS), tables, on_demand)


def _with_part(table: Table, name: str, part: Table) -> Table:
    members = []
    for own, other in zip(table.weights, part.weights, strict=True):
        member = own._replace(parts={**own.parts, name: other.periods})
        if name == "latency":
            children = other.children_periods
            added = {} if children is None else {"latency_children": children}
            member = member._replace(
                parts={**member.parts, **added}, total_latency=other.total_period
            )
        members.append(member)
    return table._replace(weights=members)


def _with_symbols(table: Table, key: str, text: str, options: RowOptions) -> Table:
    names = (cell.partition(" ")[2].removesuffix(INLINED) for cell in table.keys[key].texts)
    kept = table.only([row for row, name in enumerate(names) if text in name])
    if not options.relative:
        return kept
    return kept._replace(
        weights=[
            each._replace(total_period=sum(each.periods), total_samples=sum(each.samples))
            for each in kept.weights
        ]
    )


def _asked_for(profile: Profile, request: Request) -> list[Measure]:
    """The wake-ups that `record --off-cpu` adds are for `stalls`, and are not read here."""
    events = profile.events
    named = {find_event(events, name) for name in request.events}
    return [
        measure
        for measure in measures(profile, request.hybrid_merge)
        if (named & measure.events or not named)
        and events[min(measure.events)].name != WAKE_UP_NAME
    ]


def _of_asked_events(tables: list[Table], profile: Profile, request: Request) -> list[Table]:
    names = {measure.name for measure in _asked_for(profile, request._replace(hybrid_merge=False))}
    return [table for table in tables if table.weights[0].event in names or not request.events]


def _shown_measures(profile: Profile, origin: str, request: Request) -> list[Measure]:
    """An event is never left out in silence."""
    candidates = _asked_for(profile, request)
    sampled = [measure for measure in candidates if measure.total_samples(profile)]
    empty = [
        measure.name
        for measure in candidates
        if measure not in sampled and not profile.events[min(measure.events)].is_dummy
    ]
    if not sampled:
        chosen = " in the chosen times and CPUs" if profile.quality.filters else ""
        log.warning("%s has no samples%s", origin, chosen)
    elif empty and request.skip_empty:
        log.info("%s has no samples of %s", origin, ", ".join(empty))
    return sampled if request.skip_empty else candidates
