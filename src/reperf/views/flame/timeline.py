"""The time in a page: rows for each slice, and each thread's states and long waits."""

from collections.abc import Sequence
from heapq import nlargest

from reperf.base.lists import IntList
from reperf.profile.calls import Call, CallKind
from reperf.profile.event_choice import recorded_parts
from reperf.profile.sinks.needs import Column
from reperf.profile.sinks.sample_log import SampleLog
from reperf.profile.sinks.wait_log import WaitLog
from reperf.profile.stacks import StackTable
from reperf.profile.totals import Totals
from reperf.text import printable
from reperf.tuples import NamedTuple
from reperf.views.flame.rows import RowFolder
from reperf.views.flame.slicing import Slicing, slicings
from reperf.views.flame.waits import WaitSlicer

MOST_ROWS = 400_000  # past this, time gets coarser
MOST_LONG_WAITS = 1000
_MOST_WAIT_CALLS = 60


class Waits(NamedTuple):
    log: SampleLog
    intervals: WaitLog
    event: int
    has_gaps: bool  # filters or losses have left some out
    missing_wakers: str  # why no wait has one


class Times(NamedTuple):
    """What was read of a recording's time."""

    column: Column  # of the profile's value sets
    waits: Waits | None = None


class LongWait(NamedTuple):
    thread: int  # the graph's
    start: int  # from that of the first slice
    duration: int
    runnable: int  # the last part of it, in which it waited only for a CPU
    stack: list[int]  # calls, from the innermost on
    waker: int = -1
    waker_name: str = ""
    waker_stack: Sequence[int] = ()


class Timeline(NamedTuple):
    slicing: Slicing
    states: dict[str, IntList]
    long_waits: list[LongWait]
    missing_wakers: str = ""


def timed_rows(
    folder: RowFolder, times: Times, table: StackTable, calls: list[Call]
) -> tuple[Totals, Timeline] | None:
    """None if the samples have no times, or all have the same."""
    profile, waits = folder.profile, times.waits
    moments = list(map(int, profile.values[times.column]))
    shown = [event for event, number in enumerate(folder.events) if number >= 0]
    if not all(times.column.is_in(profile.events[event]) for event in shown):
        return None
    first, last = min(moments), max(moments) + times.column.quantum - 1
    if waits and len(waits.intervals):
        first = min(first, min(waits.intervals.starts))
        last = max(last, max(waits.intervals.ends))
    if last - first < times.column.quantum:
        return None
    for slicing in slicings(first, last, times.column.quantum):
        slices = IntList((moment - slicing.start) // slicing.length for moment in moments)
        slicer = waits and WaitSlicer(folder, waits.log, waits.intervals, slicing)
        if waits and slicer:
            rows = _rows_with_waits(folder, slices, slicer, waits.event)
        else:
            rows = folder.fold(slices, folder.events, Totals())
        if len(rows) <= MOST_ROWS:
            break
    if not (waits and slicer):
        return rows, Timeline(slicing, {}, [])
    long_waits = _LongWaits(folder, waits, table, calls).listed(slicing)
    clocks = (n for n, each in enumerate(profile.events) if each.is_clock and not each.parts)
    clock = next((each for each in clocks if each != waits.event), -1) if waits.has_gaps else None
    states = slicer.states(max(folder.groups) + 1, clock)
    return rows, Timeline(slicing, states, long_waits, waits.missing_wakers)


def _rows_with_waits(
    folder: RowFolder, slices: IntList, slicer: WaitSlicer, waiting: int
) -> Totals:
    """The profile has each wait at one moment, so the events that hold waits are made anew."""
    events = folder.profile.events
    parts = {
        number: recorded_parts(events, event)
        for event, number in enumerate(folder.events)
        if number >= 0 and waiting in recorded_parts(events, event)
    }
    rows = Totals()
    folder.fold(slices, IntList(-1 if each in parts else each for each in folder.events), rows)
    for number, members in parts.items():
        slicer.add_rows(rows, number)
        for member in members:
            if member != waiting and folder.events[member] >= 0:
                rows.copy_event(folder.events[member], number)
    return rows


class _LongWaits:
    def __init__(
        self, folder: RowFolder, waits: Waits, table: StackTable, calls: list[Call]
    ) -> None:
        self._folder = folder
        self._log, self._waits = waits.log, waits.intervals
        self._table = table
        self._calls = calls

    def listed(self, slicing: Slicing) -> list[LongWait]:
        """The longest first, of those that fill a slice."""
        pairs = enumerate(zip(self._waits.starts, self._waits.ends, strict=True))
        long = (
            (end - start, wait) for wait, (start, end) in pairs if end - start >= slicing.length
        )
        return [self._wait(wait, slicing.start) for _, wait in nlargest(MOST_LONG_WAITS, long)]

    def _wait(self, wait: int, origin: int) -> LongWait:
        waits, log, groups = self._waits, self._log, self._folder.groups
        sample, waker = waits.samples[wait], waits.wakers[wait]
        found = LongWait(
            groups[log.threads[sample]],
            waits.starts[wait] - origin,
            waits.ends[wait] - waits.starts[wait],
            waits.ends[wait] - waits.wake_times[wait],
            self._stack(sample, in_kernel=False),
        )
        if waker < 0:
            return found
        if waits.waker_flags[wait]:  # the thread that it interrupted had no part in this
            return found._replace(waker_name="an interrupt", waker_stack=self._stack(waker, True))
        thread = self._folder.profile.threads[log.threads[waker]]
        return found._replace(
            waker=groups[log.threads[waker]],
            waker_name=f"{printable(thread.comm)} {thread.tid}",
            waker_stack=self._stack(waker, in_kernel=False),
        )

    def _stack(self, sample: int, in_kernel: bool) -> list[int]:
        """One side of it. A thread's kernel side is much the same in every wait and wake-up."""
        log = self._log
        node = self._folder.node_of(log.threads[sample], log.stacks[sample], log.stops[sample])
        kinds = {call: self._calls[call].kind for call in self._table.frames_of(node)}
        stack = [call for call in self._table.frames_of(node) if kinds[call] != CallKind.PROCESS]
        ends = [place for place, call in enumerate(stack, 1) if kinds[call] == CallKind.KERNEL]
        border = max(ends, default=0)
        return (stack[:border] if in_kernel else stack[border:] or stack)[:_MOST_WAIT_CALLS]
