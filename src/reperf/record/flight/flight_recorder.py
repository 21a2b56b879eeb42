"""Stands between a recorder and its output, so that a file can start at any round.

With --overwrite the latest rounds wait in memory, and not in backward rings as in perf. So they
hold unwound stacks, and the mappings of a process that has ended are never overwritten.
"""

import math
import struct
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack

from reperf.kernel.syscall import BIG_ENDIAN
from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import RecordType
from reperf.perfdata.events import OFF_CPU_NAME
from reperf.perfdata.layouts import SampleLayouts
from reperf.record.events.event_set import EventSet
from reperf.record.events.pacing import default_ring_size
from reperf.record.flight.history import SideBandHistory
from reperf.record.flight.long_waits import FindIdle, IdleFilter
from reperf.record.flight.options import FlightOptions, SwitchOutput
from reperf.record.flight.scanner import RoundScanner
from reperf.record.flight.trigger_events import TriggerEvents
from reperf.record.output.destinations import Destination
from reperf.record.recorder import Recorder
from reperf.record.side_band import FINISHED_ROUND
from reperf.tuples import NamedTuple

_WORD = struct.Struct("=Q")
_KIND = struct.Struct("=I")
# No sample is older than a record of two rounds before. These leave room to spare.
_ROUNDS_OF_DISORDER = 3
_NANOSECONDS_OF_DISORDER = 10**9
_SECONDS_BEFORE_A_WAIT = 5
_SECONDS_BETWEEN_WAITS = 1  # one stall often wakes many threads, and should give one file
_SECONDS_BETWEEN_FORGETTING = 60


class _Round(NamedTuple):
    records: bytearray
    ended_at: float
    side_band: bytes  # only if waits are followed
    lost_before: int  # as the LOST records of earlier rounds tell


class FlightRecorder:
    def __init__(
        self,
        recorder: Recorder,
        output: Destination,
        options: FlightOptions,
        cleanup: ExitStack,
        find_idle: FindIdle | None,
    ) -> None:
        self._recorder = recorder
        self._output = output
        self._overwrites = options.overwrite
        self._switch = switch = options.switch or SwitchOutput()
        self._history = SideBandHistory(recorder.maker)
        events = recorder.event_set
        layouts, switch_event = _layouts(events), _switch_event(events)
        # One sees each round as it leaves the window, and the other as it comes.
        self._past = output.extent = RoundScanner(layouts, switch_event, 0)
        self._present = RoundScanner(layouts, switch_event, switch.wait)
        self._idle_filter = IdleFilter(recorder.header, find_idle) if find_idle else None
        self._long_waits: set[tuple[int, int]] = set()  # the thread and start of each
        self._triggers = TriggerEvents(switch.events, events.target, recorder.command_pid, cleanup)
        self._round = bytearray()
        self._window: deque[_Round] = deque()
        self._window_size = self._fresh_size = 0
        self._lost_before_round = self._lost_before_file = 0
        self._most_size = min(_window_size(events, options), options.max_size)
        self._most_seconds = _SECONDS_BEFORE_A_WAIT + switch.wait / 1e9 if switch.wait else math.inf
        self._newest_times = deque([0], maxlen=_ROUNDS_OF_DISORDER)
        self._settled_time = 0
        self._switch_at = time.monotonic() + switch.seconds
        self._next_wait_at = self._forget_at = 0.0

    def write(self, *pieces: bytes | memoryview) -> None:
        if not self._overwrites:
            self._output.write(*pieces)
        if pieces == (FINISHED_ROUND,):
            self._end_round()
        else:
            for piece in pieces:
                self._round += piece

    def is_due(self) -> bool:
        """Whether it is time for another file."""
        now = time.monotonic()
        return (
            self._triggers.have_occurred()
            or now >= self._switch_at
            or self._fresh_size >= self._switch.size
            or (bool(self._long_waits) and now >= self._next_wait_at)
        )

    def switch(self) -> None:
        """Finishes the file with all that has happened, and starts another."""
        self._recorder.flush(self.write)
        self.finish()
        self._forget_processes()
        with self._output.starting():
            if not self._overwrites:
                self._write_beginning()
        now = time.monotonic()
        if (late := now - self._switch_at) >= 0:  # the files keep their beat
            self._switch_at = now + self._switch.seconds - late % self._switch.seconds
        self._next_wait_at = now + _SECONDS_BETWEEN_WAITS

    def finish(self) -> None:
        self._end_round()
        if self._overwrites:
            self._write_beginning()
            self._write_losses()
            while self._window:
                self._output.write(memoryview(self._window[0].records))
                self._output.write(FINISHED_ROUND)
                self._drop_round()
        self._output.finish()
        self._long_waits.clear()
        self._fresh_size = 0

    def _end_round(self) -> None:
        records, self._round, now = self._round, bytearray(), time.monotonic()
        side_band = self._present.scan(records) if self._switch.wait else []
        described = b"".join(record for _, record in side_band)
        self._window.append(_Round(records, now, described, self._lost_before_round))
        self._lost_before_round = self._recorder.tally.lost
        waits = self._present.long_waits
        if self._idle_filter:
            waits = self._idle_filter.stalls(waits, self._side_band)
        self._long_waits.update((wait.tid, wait.since) for wait in waits)
        self._window_size += len(records)
        self._fresh_size += len(records)
        if not self._overwrites:
            self._drop_round()
        while len(self._window) > 1 and self._holds_too_much(now):
            self._drop_round()
        if self._overwrites and now > self._forget_at:
            self._forget_at = now + _SECONDS_BETWEEN_FORGETTING
            self._forget_processes()

    def _side_band(self) -> bytes:
        return self._history.records() + b"".join(each.side_band for each in self._window)

    def _holds_too_much(self, now: float) -> bool:
        if self._long_waits:  # it is about to be saved, with all that led up to them
            return False
        # One round may be larger than the window, so the oldest goes only if the rest fills it.
        oldest = self._window[0]
        is_spare = self._window_size - len(oldest.records) >= self._most_size
        return is_spare or now - oldest.ended_at > self._most_seconds

    def _drop_round(self) -> None:
        records = self._window.popleft().records
        self._window_size -= len(records)
        for record_time, record in self._past.scan(records):
            self._history.add(record_time, record)
        self._newest_times.append(self._past.newest)
        self._settled_time = self._newest_times[0] - _NANOSECONDS_OF_DISORDER
        self._history.settle(self._settled_time)

    def _forget_processes(self) -> None:
        """What is kept of those that have ended must not grow for ever."""
        self._recorder.forget_processes(self._settled_time, self._history.pids())
        living = self._history.threads()
        for tid in self._past.sleepers.keys() - living:
            if (ended := self._present.sleepers.get(tid)) and ended.since < self._past.newest:
                del self._present.sleepers[tid]
            del self._past.sleepers[tid]

    def _write_beginning(self) -> None:
        self._past.samples = self._past.first_time = self._past.last_time = 0
        self._output.write(self._history.records(), b"".join(self._open_waits()))

    def _write_losses(self) -> None:
        """A LOST record waits for the next sample, so it may come a file too late."""
        before, total = self._window[0].lost_before, self._recorder.lost
        count = total - max(before, self._lost_before_file)
        if count != self._recorder.tally.lost - before:
            self._output.write(self._recorder.loss_totals(count))
        self._lost_before_file = total

    def _open_waits(self) -> Iterator[bytes]:
        """A wait counts from the file's start, unless it is one that the file is saved for."""
        living = self._history.threads()
        for tid, sleeper in self._past.sleepers.items():
            is_whole = (tid, sleeper.since) in self._long_waits
            for record in sleeper.records if tid in living else ():
                is_sample = _KIND.unpack_from(record)[0] == RecordType.SAMPLE
                at = self._recorder.maker.time_at(record)
                since = _WORD.unpack_from(record, at)[0] if is_whole else self._past.newest
                if is_sample:
                    self._past.count_sample(since)
                yield record[:at] + _WORD.pack(since) + record[at + _WORD.size :]


def _layouts(events: EventSet) -> SampleLayouts:
    layouts = SampleLayouts()
    for index, (attr, ids) in enumerate(events.stored()):
        layouts.add_event(EventAttr.parse(attr, BIG_ENDIAN))
        layouts.add_ids(index, tuple(ids))
    return layouts


def _switch_event(events: EventSet) -> int:
    names = [event.name for event in events.events]
    return names.index(OFF_CPU_NAME) if OFF_CPU_NAME in names else -1


def _window_size(events: EventSet, options: FlightOptions) -> int:
    """As much as the rings of all CPUs hold, as in perf."""
    count, attrs = len(events.rings.samples), [event.attr for event in events.events]
    return count * (options.window_size or default_ring_size(count, attrs))
