"""One run of `stat`: starts the command, counts, and waits for whatever ends the run."""

import logging
import math
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from reperf.kernel.control import Control
from reperf.kernel.event_names import EventGroup
from reperf.kernel.refusals import explain_refusal, status_field
from reperf.kernel.syscall import ANY
from reperf.kernel.targets import Target, all_processes, online_cpus, threads_of
from reperf.kernel.workload import Workload
from reperf.perfdata.constants import AttrFlag
from reperf.stat.aggregation import Aggregation, Aggregator, Readings
from reperf.stat.counters import Counters, Place, Reading
from reperf.stat.counts import Counts
from reperf.stat.metrics import TOOL_EVENTS, is_tool_event
from reperf.stat.waiting import Waiter
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

_TARGET_POLL_SECONDS = 0.05
# Ctrl-C reaches the command too, which may want a moment to end in its own way.
_INTERRUPT_GRACE_SECONDS = 0.3


class Round(NamedTuple):
    """The readings of all events at one moment."""

    readings: list[Readings]
    thread_names: dict[int, str]
    elapsed: float


class CountOptions(NamedTuple):
    groups: Sequence[EventGroup]
    target: Target
    command: Sequence[str] = ()
    inherit: bool = True
    aggregation: Aggregation = Aggregation()
    starts_disabled: bool = False
    delay: float = 0  # seconds, which are left out of the elapsed time
    interval: float = math.inf
    interval_count: int = 0  # 0 for no limit
    timeout: float = math.inf
    on_round: Callable[[Round], None] | None = None  # gets the totals so far, at each interval


class Outcome(NamedTuple):
    total: Counts
    last_interval: Counts
    exit_status: int
    signal: int  # the one that stopped us, or 0


class _Snapshot(NamedTuple):
    """Everything, from the start of the run."""

    elapsed: float
    duration: float
    readings: list[dict[Place, Reading]]  # for each counter


def count_once(
    options: CountOptions, control: Control, on_interval: Callable[[Counts, float], None]
) -> Outcome:
    """`on_interval` gets each interval but the last, with the seconds from the start."""
    with ExitStack() as stack:
        workload = stack.enter_context(Workload(options.command)) if options.command else None
        threads, cpus = _threads_and_cpus(options, workload.pid if workload else None)
        counters = stack.enter_context(Counters(threads, cpus, _flags(options, threads)))
        counters.open([group for group in options.groups if not is_tool_event(group.events[0])])
        _refuse_if_nothing_counts(options.groups, counters)
        places = [Place(thread, cpu) for thread in threads for cpu in cpus]
        waiter = stack.enter_context(Waiter())
        return _Run(options, counters, places, workload, waiter, control).until_end(on_interval)


def _threads_and_cpus(
    options: CountOptions, command_pid: int | None
) -> tuple[Sequence[int], Sequence[int]]:
    target = options.target
    if target.whole_machine and options.aggregation.mode == "thread":
        return [tid for pid in all_processes() for tid in threads_of(pid)], target.cpus or (ANY,)
    every_cpu = online_cpus() if target.whole_machine else (ANY,)
    return target.threads(command_pid), target.cpus or every_cpu


def _flags(options: CountOptions, threads: Sequence[int]) -> AttrFlag:
    flags = AttrFlag.INHERIT if options.inherit and ANY not in threads else AttrFlag(0)
    at_exec = options.target.is_command and not options.starts_disabled
    return flags | AttrFlag.ENABLE_ON_EXEC if at_exec else flags


def _refuse_if_nothing_counts(groups: Sequence[EventGroup], opened: Counters) -> None:
    if any(is_tool_event(group.events[0]) for group in groups):
        return
    if opened.counters and all(counter.refusal for counter in opened.counters):
        first = opened.counters[0]
        raise explain_refusal(first.event, first.refusal, 0)


class _Run:
    def __init__(
        self,
        options: CountOptions,
        counters: Counters,
        places: Sequence[Place],
        workload: Workload | None,
        waiter: Waiter,
        control: Control,
    ) -> None:
        self._options = options
        self._counters = counters
        self._first_place = places[0]
        self._aggregator = Aggregator(options.aggregation, places)
        self._workload = workload
        self._waiter = waiter
        self._control = control
        self._first = _Snapshot(0, 0, [counter.read() for counter in counters.counters])
        if options.on_round and options.target.attaches:
            self._aggregator.thread_names()  # while they are all there
        self._start = time.monotonic() + options.delay
        if not options.starts_disabled:
            counters.start()
        control.start()

    def until_end(self, on_interval: Callable[[Counts, float], None]) -> Outcome:
        options, workload = self._options, self._workload
        if workload:
            workload.start()
        intervals, earlier = 1, self._first
        while self._goes_on_until(min(intervals * options.interval, options.timeout)):
            if intervals == options.interval_count or self._seconds() >= options.timeout:
                break
            latest = self._snapshot()
            self._pass_on(latest)
            on_interval(self._counts(earlier, latest), latest.elapsed)
            intervals, earlier = intervals + 1, latest
        self._counters.stop()
        last = self._snapshot()
        self._pass_on(last)
        total = self._counts(self._first, last)
        last_interval = total if earlier is self._first else self._counts(earlier, last)
        for count in total.counts:
            name = f"{count.label} {count.event.name}".lstrip()
            log.debug(
                "%s: %.0f %d %d",
                name,
                count.value / count.event.scale,
                count.enabled,
                count.running,
            )
        stopped_by = self._waiter.signal
        if workload and stopped_by == signal.SIGINT and workload.poll() is None:
            self._waiter.wait(_INTERRUPT_GRACE_SECONDS)
        return Outcome(total, last_interval, (workload and workload.status) or 0, stopped_by)

    def _seconds(self) -> float:
        return time.monotonic() - self._start

    def _goes_on_until(self, seconds: float) -> bool:
        watches_others = self._options.target.attaches and not self._workload
        step = _TARGET_POLL_SECONDS if watches_others else math.inf
        while not self._has_ended():
            left = seconds - self._seconds()
            self._waiter.wait(
                min(left, step, self._control.seconds_left()), self._control.descriptor
            )
            if self._waiter.signal or not self._control.obey(self._counters):
                return False
            if left <= 0:
                return True
        return False

    def _has_ended(self) -> bool:
        if self._workload:
            return self._workload.poll() is not None
        target = self._options.target
        threads = [*target.tids, *(thread for pid in target.pids for thread in threads_of(pid))]
        states = (status_field(thread, "State")[:1] for thread in threads)
        return target.attaches and all(state in ("", "Z", "X") for state in states)

    def _snapshot(self) -> _Snapshot:
        now = time.monotonic()
        readings = [counter.read() for counter in self._counters.counters]
        return _Snapshot(max(now - self._start, 0), self._counters.enabled_seconds(now), readings)

    def _pass_on(self, latest: _Snapshot) -> None:
        if on_round := self._options.on_round:
            names = self._aggregator.thread_names()
            on_round(Round(self._readings(self._first, latest), names, latest.elapsed))

    def _counts(self, earlier: _Snapshot, later: _Snapshot) -> Counts:
        counts = self._aggregator.counts(self._readings(earlier, later))
        elapsed, duration = later.elapsed - earlier.elapsed, later.duration - earlier.duration
        return Counts(counts, elapsed, duration, *self._user_and_system(earlier))

    def _user_and_system(self, since: _Snapshot) -> tuple[float | None, float | None]:
        """They are known only for the whole of a command that has ended."""
        workload = self._workload if self._options.target.is_command else None
        if workload and workload.status is not None and since is self._first:
            return workload.cpu_time
        return None, None

    def _readings(self, earlier: _Snapshot, later: _Snapshot) -> list[Readings]:
        duration = later.duration - earlier.duration
        times = dict(zip(TOOL_EVENTS, (duration, *self._user_and_system(earlier)), strict=True))
        opened = zip(self._counters.counters, earlier.readings, later.readings, strict=True)
        readings = []
        for event in (event for group in self._options.groups for event in group.events):
            if is_tool_event(event):
                seconds, span = times[event.name], round(duration * 1e9)
                reading = (
                    Reading() if seconds is None else Reading(round(seconds * 1e9), span, span)
                )
                readings.append(Readings(event, True, {self._first_place: reading}))
            else:
                counter, before, after = next(opened)
                added = {place: reading.since(before[place]) for place, reading in after.items()}
                readings.append(Readings(counter.event, not counter.refusal, added))
        return readings
