"""What a flame graph draws: one trie of calls, and the weight that ends in each of its nodes."""

from collections.abc import Mapping

from reperf.base.lists import IntList
from reperf.errors import ReperfError
from reperf.perfdata.events import WAKE_UP_NAME, Event
from reperf.profile.builds import comparable
from reperf.profile.call_stacks import CallStacks
from reperf.profile.calls import Call, CallKind, Calls, calls_by_name
from reperf.profile.event_choice import distinct_names, sampled_events
from reperf.profile.model import Profile
from reperf.profile.quality.notices import notices, warnings
from reperf.profile.stacks import StackTable
from reperf.profile.totals import Totals
from reperf.report.comparison.changes import Comparison, common_events, compare
from reperf.report.comparison.noise import DEFAULT_RUN_NOISE
from reperf.text import printable
from reperf.tuples import NamedTuple
from reperf.views.flame.rows import Numbering, RowFolder
from reperf.views.flame.timeline import Timeline, Times, timed_rows

GONE_SHARE = 0.005  # of the baseline: a smaller stack that has gone was more likely just missed


class Line(NamedTuple):
    place: str = ""  # the file's name, and the line's number
    text: str = ""


class Details(NamedTuple):
    """What a page can show beyond the profile."""

    times: Times | None = None
    lines: Mapping[int, Line] | None = None  # of the frames that were sampled


class Baseline(NamedTuple):
    profile: Profile
    run_noise: float = DEFAULT_RUN_NOISE


class FlameGraph(NamedTuple):
    """`rows` and `baseline` are as in rows.py. The frames of `table` index `calls`."""

    title: str
    events: list[Event]
    event: int  # the one to show first
    threads: list[tuple[str, int]]  # each one's name and id
    calls: list[Call]
    leaves: list[tuple[int, Line]] | None  # each one's call and line; without them, it is a call
    table: StackTable
    guessed: IntList  # nodes
    rows: Totals
    timeline: Timeline | None
    baseline: Totals | None
    comparisons: list[Comparison]  # with a baseline, one for each event
    notices: list[str]


def flame_graph(
    profile: Profile,
    event: int,
    title: str,
    baseline: Baseline | None = None,
    details: Details | None = None,
) -> FlameGraph:
    """A baseline is matched by name alone, since its binaries may be other builds or files."""
    times, lines = details or Details()
    shown, comparisons, old = sampled_events(profile), [], baseline and baseline.profile
    shown = [each for each in shown if each == event or profile.events[each].name != WAKE_UP_NAME]
    if baseline and old:
        old, profile = comparable([old, profile])
        twins = common_events(old, profile)
        if event not in twins:
            raise ReperfError(f"the baseline has no samples of {profile.events[event].name}")
        shown = [each for each in shown if each in twins]
        comparisons = [compare(old, profile, (twins[n], n), baseline.run_noise) for n in shown]
    builder = _Builder([profile, old] if old else [profile], lines is not None)
    folder = builder.folder(profile, shown, lines or {})
    timed = times and timed_rows(folder, times, builder.table, builder.calls.items)
    rows, timeline = timed or (_untimed_rows(folder), None)
    before = old and _untimed_rows(builder.folder(old, [twins[each] for each in shown], {}))
    names = distinct_names(profile.events)
    return FlameGraph(
        printable(title),
        [profile.events[index]._replace(name=names[index]) for index in shown],
        shown.index(event),
        [(name, tid) for name, tid, _ in builder.threads],
        builder.calls.items,
        None if lines is None else list(builder.leaves),
        builder.table,
        folder.guessed_nodes(),
        rows,
        timeline,
        before,
        comparisons,
        _notices(profile, old, shown),
    )


def _notices(profile: Profile, old: Profile | None, shown: list[int]) -> list[str]:
    texts = notices(profile)
    if not any(profile.events[event].has_callchains for event in shown):
        texts.append("the recording has no call chains, so no callers are shown; record with -g")
    return texts + [f"the baseline: {text}" for text in (warnings(old) if old else ())]


class _Builder:
    """Numbers what the profiles of one graph share."""

    def __init__(self, profiles: list[Profile], has_lines: bool) -> None:
        self.calls = calls_by_name(profiles) if len(profiles) > 1 else Calls()
        self.table = StackTable()
        self.threads: dict[tuple[str, int, int], int] = {}  # by name, id and task
        self.leaves: dict[tuple[int, Line], int] = {}
        self._has_lines = has_lines
        self._has_baseline = len(profiles) > 1
        self._by_process = any(len(_sampled_processes(each)) > 1 for each in profiles)

    def folder(self, profile: Profile, events: list[int], lines: Mapping[int, Line]) -> RowFolder:
        levels = self.calls.of_levels(profile)
        stacks = CallStacks(profile, levels, self.calls.of_stops(), self.table)
        groups, roots = IntList(), IntList()
        for thread in profile.threads:
            key = (printable(thread.comm), thread.tid, 0 if self._has_baseline else thread.task)
            groups.append(self.threads.setdefault(key, len(self.threads)))
            process = Call(printable(profile.task_names[thread.process_task]), "", CallKind.PROCESS)
            roots.append(self.table.push(0, self.calls.number(process)) if self._by_process else 0)
        calls = levels.to_array()
        leaves = IntList([calls[end - 1] for end in profile.names.level_starts.to_array()[1:]])
        if self._has_lines:
            keys = ((call, lines.get(frame, Line())) for frame, call in enumerate(leaves))
            leaves = IntList([self.leaves.setdefault(key, len(self.leaves)) for key in keys])
        numbers = IntList(
            events.index(n) if n in events else -1 for n in range(len(profile.events))
        )
        return RowFolder(profile, stacks, Numbering(numbers, groups, roots, leaves))


def _untimed_rows(folder: RowFolder) -> Totals:
    return folder.fold(IntList([0] * folder.profile.value_set_count), folder.events, Totals())


def _sampled_processes(profile: Profile) -> set[str]:
    threads = (profile.threads[index] for index in set(profile.totals.threads))
    return {profile.task_names[thread.process_task] for thread in threads}
