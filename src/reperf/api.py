"""The Python API: `reperf.open(path)` gives a `Profile`. docs/python.md is its manual.

In every name, control characters and bytes that are not UTF-8 are spelled out as `\\\\xNN`.
"""

import html
import logging
import math
import os
from collections.abc import Callable, Collection, Iterator
from functools import cache, cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Literal, TypeVar

from reperf.base.lists import IntList
from reperf.base.types import ALL_BITS
from reperf.errors import UsageError
from reperf.export.arrow import arrow_table
from reperf.objects.options import SymbolOptions
from reperf.perfdata.events import WAKE_UP_NAME
from reperf.profile import model
from reperf.profile.calls import CallKind, function_calls
from reperf.profile.event_choice import (
    choose_event,
    distinct_names,
    find_event,
    recorded_parts,
    unit_of,
)
from reperf.profile.frame_details import Frame, frame_details
from reperf.profile.function_names import names_called
from reperf.profile.quality.notices import notices
from reperf.profile.sinks.needs import NAMED_STACKS, Needs
from reperf.profile.sinks.sample_log import SampleLog
from reperf.profile.sinks.wait_log import WaitLog
from reperf.profile.stack_matches import samples_holding, shown_stacks
from reperf.report.call_weights import CallWeights
from reperf.report.stalls.finder import USUAL_LENGTH, StallFinder
from reperf.report.stalls.model import Activity, Stall, Task, Wait, Waker
from reperf.session.filters import Filters
from reperf.session.options import ReadOptions
from reperf.session.samples import Samples, read_samples
from reperf.session.session import Session
from reperf.session.waits.log import make_wait_log, missing_wakers, no_waits
from reperf.text import printable
from reperf.tuples import NamedTuple
from reperf.unwind.outcome import StopReason
from reperf.views.api_tuples import Branch, Call, Event, Function, Sample, branch_of
from reperf.views.flame.graph import flame_graph
from reperf.views.flame.page import flame_page

if TYPE_CHECKING:
    import pyarrow

__all__ = [
    "Activity",
    "Branch",
    "Call",
    "Event",
    "Frame",
    "Function",
    "Profile",
    "Sample",
    "Stall",
    "Task",
    "Wait",
    "Waker",
    "open",
]

_T = TypeVar("_T", str, int)
_Path = str | os.PathLike[str]


class _Waits(NamedTuple):
    log: WaitLog
    samples: SampleLog  # with no wait clipped
    time: tuple[int, int] = (0, ALL_BITS)


def open(
    path: _Path = "perf.data",
    *,
    lines: bool = False,
    inline: bool = True,
    demangle: bool = True,
    symfs: _Path | None = None,
    kallsyms: _Path | None = None,
    vmlinux: _Path | None = None,
    buildid_dir: _Path | None = None,
    focus: str | None = None,
    ignore: str | None = None,
    hide: str | None = None,
) -> "Profile":
    """Reads a recording or a bundle, and closes it again.

    `lines` gives frames their source file and line. The other options are the commands' flags.
    Raises OSError if the file cannot be opened, and ReperfError if it cannot be understood.
    """
    paths = (
        None if each is None else os.fspath(each)
        for each in (symfs, kallsyms, vmlinux, buildid_dir)
    )
    root, symbols, kernel, cache_folder = paths
    options = SymbolOptions(root, symbols, kernel, cache_folder, demangle=demangle)
    filters = _stack_filters(focus, ignore, hide)
    with Session.open(os.fspath(path), ReadOptions(options, filters, inline)) as session:
        needs = NAMED_STACKS | Needs(lines=lines, branches=True, branch_details=True)
        waits = make_wait_log(session)
        samples = read_samples(session, needs, True, *([] if waits is None else [waits]))
    if waits is None:
        return Profile(os.path.basename(path), samples, samples.everything(), None)
    shown = [n for n, event in enumerate(samples.profile.events) if event.name != WAKE_UP_NAME]
    chosen = samples.log.of_events(shown)
    return Profile(os.path.basename(path), samples, chosen, None, _Waits(waits, samples.log))


class Profile:
    """The samples of a recording, or those that `filter` kept. It never changes.

    `top`, `callers`, `callees` and the flame graph weigh the event that `filter` chose, or else the
    first that has samples. Get one from `reperf.open`.
    """

    def __init__(
        self,
        name: str,
        source: Samples,
        chosen: IntList,
        event: str | None,
        waits: _Waits | None = None,
    ) -> None:
        self._name = name
        self._source = source
        self._chosen = chosen
        self._event = event
        self._waits = waits

    def __len__(self) -> int:
        """The number of samples."""
        return len(self._chosen)

    def __repr__(self) -> str:
        return f"<reperf.Profile of {printable(self._name)}: {len(self):,} samples>"

    @property
    def events(self) -> list[Event]:
        """Those that have samples. `wall-clock` counts those of two others again."""
        totals = self._model.totals
        sums: dict[int, tuple[int, int]] = {}
        for index, samples, period in zip(
            totals.events, totals.samples, totals.periods, strict=True
        ):
            earlier = sums.get(index, (0, 0))
            sums[index] = earlier[0] + samples, earlier[1] + period
        names = distinct_names(self._model.events)
        return [
            Event(printable(names[index]), unit_of(event), *sums[index])
            for index, event in enumerate(self._model.events)
            if index in sums
        ]

    @property
    def notices(self) -> list[str]:
        """What to know before trusting the recording: lost samples, cut stacks, missing names."""
        return notices(self._source.profile)

    def filter(
        self,
        *,
        event: str | None = None,
        comm: str | Collection[str] | None = None,
        pid: int | Collection[int] | None = None,
        tid: int | Collection[int] | None = None,
        cpu: int | Collection[int] | None = None,
        dso: str | Collection[str] | None = None,
        symbol: str | Collection[str] | None = None,
        time: tuple[float | None, float | None] = (None, None),
        focus: str | None = None,
        ignore: str | None = None,
        hide: str | None = None,
    ) -> "Profile":
        """The samples that pass every test given.

        `dso` and `symbol` judge the sampled address. `time` is the first and last nanosecond,
        and a wait counts for its part between them.
        `focus` and `ignore` are regular expressions for a function anywhere on the stack,
        and `hide` is one for the functions to take out of the stacks.
        """
        profile, log, _ = self._source
        events = (
            None
            if event is None
            else recorded_parts(profile.events, find_event(profile.events, event))
        )
        comms, pids, tids, cpus = _test(comm), _test(pid), _test(tid), _test(cpu)
        calls = function_calls(profile)
        if symbol is not None:
            known = {call.name for call in calls if call.kind is not CallKind.INLINED}
            wanted = [symbol] if isinstance(symbol, str) else symbol
            symbol = {name for each in wanted for name in names_called(each, known)}
        dsos, symbols = _test(dso), _test(symbol)
        functions = [dsos(call.object) and symbols(call.name) for call in calls]
        (first, last), waits = _time_range(time, log), self._waits
        if waits and time != (None, None):
            log = log.clipped(waits.log.waiting_event, first, last)
            waits = waits._replace(time=(max(first, waits.time[0]), min(last, waits.time[1])))
        chosen = log.select(
            self._chosen,
            IntList(map(_test(events), range(len(profile.events)))),
            IntList(
                comms(printable(thread.comm)) and pids(thread.pid) and tids(thread.tid)
                for thread in profile.threads
            ),
            IntList(functions).picked(profile.names.symbols()),
            IntList(map(cpus, range(-1, max(log.cpus, default=-1) + 1))),
            first,
            last,
        )
        source = self._source._replace(log=log)
        narrowed = Profile(self._name, source, chosen, event or self._event, waits)
        filters = _stack_filters(focus, ignore, hide)
        return narrowed._filter_stacks(filters) if filters.judges_stacks else narrowed

    def top(self, limit: int | None = 10, by: Literal["self", "total"] = "self") -> list[Function]:
        """The heaviest functions. As in `report`, inlined code has a total but no self."""
        if by not in ("self", "total"):
            raise ValueError(f"by must be 'self' or 'total', not {by!r}")
        if not self:
            return []
        functions = [
            Function(call.name, call.object, own, total)
            for call, own, total in self._weights.own_and_total()
            if own or total
        ]
        return sorted(functions, key=lambda each: (-getattr(each, by), -each.total, each))[:limit]

    def callers(self, name: str) -> list[Call]:
        """The functions that call those of this name directly, the heaviest first."""
        return self._beside(name, callers=True)

    def callees(self, name: str) -> list[Call]:
        """The functions that those of this name call directly, the heaviest first."""
        return self._beside(name, callers=False)

    def samples(self) -> Iterator[Sample]:
        """In the order of `reperf script`."""
        profile, log, formats = self._source
        frames_of = cache(partial(frame_details, profile))
        event_names = list(map(printable, distinct_names(profile.events)))
        for sample in self._chosen:
            thread, event = profile.threads[log.threads[sample]], log.events[sample]
            stop = StopReason(log.stops[sample])
            stack = profile.stacks.frames_of(log.stacks[sample])
            branches = range(log.branch_starts[sample], log.branch_starts[sample + 1])
            yield Sample(
                log.times[sample],
                thread.pid,
                thread.tid,
                printable(thread.comm),
                log.cpus[sample] if log.cpus[sample] >= 0 else None,
                event_names[event],
                log.periods[sample],
                log.ips[sample],
                tuple(chain.from_iterable(map(frames_of, stack))),
                stop.label if stop.is_early else None,
                tuple(branch_of(log, branch, frames_of) for branch in branches),
                formats[event].fields(log.raw(sample)) if event in formats else {},
            )

    def stalls(self, over: int = USUAL_LENGTH, limit: int | None = None) -> list[Stall]:
        """The waits of `over` nanoseconds or more, grouped and ranked as by `reperf stalls`.

        `filter` chooses among the waits. A waker may be any thread of the recording.
        """
        if not isinstance(over, int) or over < 0:
            raise UsageError(f"over: {over!r} is not a whole number of nanoseconds")
        if self._waits is None:
            raise no_waits(self._name)
        profile, (waits, samples, time) = self._source.profile, self._waits
        if missing := missing_wakers(profile, waits, self._name):
            logging.getLogger(__name__).warning("%s", missing)
        finder = StallFinder(profile, samples, waits)
        groups = finder.groups(min(over, ALL_BITS), frozenset(self._chosen).__contains__, [time])
        return [finder.explain(group) for group in groups[:limit]]

    def to_arrow(self) -> "pyarrow.Table":
        """One row for each sample, with the columns of the Parquet export. It needs pyarrow."""
        return arrow_table(self._source, self._chosen)

    def _repr_html_(self) -> str | None:
        """A notebook shows the flame graph, in a frame that cannot reach the notebook."""
        if not self:
            return None
        page = flame_page(flame_graph(self._model, self._weighed_event, self._name))
        look = 'style="width: 100%; height: 560px; border: 0"'
        return f'<iframe sandbox="allow-scripts" {look} srcdoc="{html.escape(page)}"></iframe>'

    def _filter_stacks(self, filters: Filters) -> "Profile":
        (profile, log, formats), waits = self._source, self._waits
        focus, ignore, hide = filters.stack_patterns()
        chosen = samples_holding(profile, log, self._chosen, focus, ignore)
        if hide:
            shown = shown_stacks(profile, log, hide)
            chosen = IntList(sample for sample in chosen if shown.stacks[sample])
            log = log.with_stacks(shown.stacks, shown.leaves)
            if waits:
                samples = waits.samples.with_stacks(shown.stacks, shown.leaves)
                waits = waits._replace(samples=samples)
            profile = profile._replace(names=shown.names, stacks=shown.table)
            profile = _with_totals(profile, log, chosen)
        for patterns in (focus, ignore, hide):
            patterns.warn_of_unmatched(self._name)
        flags = f"{profile.quality.filters} {filters}".strip()
        profile = profile._replace(quality=profile.quality._replace(filters=flags))
        return Profile(self._name, Samples(profile, log, formats), chosen, self._event, waits)

    @cached_property
    def _model(self) -> model.Profile:
        profile, log, _ = self._source
        if len(self) == len(log) and (not self._waits or log is self._waits.samples):
            return profile
        return _with_totals(profile, log, self._chosen)

    @property
    def _weighed_event(self) -> int:
        return choose_event(self._model, self._event)

    @cached_property
    def _weights(self) -> CallWeights:
        return CallWeights(self._model, self._weighed_event)

    def _beside(self, name: str, callers: bool) -> list[Call]:
        if not self:
            return []
        names = names_called(name, {call.name for call in self._weights.calls})
        if not names:
            raise UsageError(f"no stack of {self._name} has a function named '{name}'")
        pairs = self._weights.beside(names, callers)
        found = [Call(call.name, call.object, period) for call, period in pairs if period]
        return sorted(found, key=lambda call: (-call.period, call))


def _stack_filters(*patterns: str | None) -> Filters:
    focus, ignore, hide = (() if each is None else (each,) for each in patterns)
    return Filters(focus=focus, ignore=ignore, hide=hide)


def _with_totals(profile: model.Profile, log: SampleLog, samples: IntList) -> model.Profile:
    totals = log.totals_of(samples)
    for index, event in enumerate(profile.events):
        for part in event.parts:
            totals.copy_event(part, index)
    return profile._replace(totals=totals)


def _time_range(time: tuple[float | None, float | None], log: SampleLog) -> tuple[int, int]:
    """Seconds would keep every sample or none, with nothing to show that a slip was made."""
    start = log.times[0] if len(log) else 0
    for bound in time:
        if bound and 0 < bound < start and (bound % 1 or bound < start / 10**6):
            raise UsageError(
                f"time: {bound} looks like seconds; give nanoseconds on the recording's clock,"
                f" where the first sample is at {start}"
            )
    first, last = time[0] or 0, ALL_BITS if time[1] is None else time[1]
    return math.ceil(min(max(first, 0), ALL_BITS)), int(min(max(last, 0), ALL_BITS))


def _test(wanted: _T | Collection[_T] | None) -> Callable[[_T], bool]:
    if wanted is None:
        return lambda _: True
    return frozenset([wanted] if isinstance(wanted, str | int) else wanted).__contains__
