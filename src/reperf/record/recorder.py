"""Opens the events of a recording, and moves their records from the rings to a writer."""

import logging
import os
import select
import time
from array import array
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from reperf.errors import ReperfError
from reperf.kernel import syscall
from reperf.kernel.control import Control
from reperf.kernel.event_names import EventGroup
from reperf.kernel.workload import Workload
from reperf.perfdata.constants import AttrFlag, EventType, Feature, SampleType
from reperf.perfdata.notes import encode_shared_rings
from reperf.record import existing
from reperf.record.binaries import Binaries
from reperf.record.busy_children import BusyChildren
from reperf.record.events.event_set import EventSet
from reperf.record.options import RecordOptions
from reperf.record.output.header import Header
from reperf.record.sample_reader import MakeStacks, Write, make_sample_reader
from reperf.record.short_threads import samples_whole_command, warn_of_short_threads
from reperf.record.side_band import ENCODER, FINISHED_ROUND, RecordMaker
from reperf.record.side_band_reader import SideBandReader
from reperf.record.synthesis import Synthesizer
from reperf.record.untold_losses import UntoldLosses

if TYPE_CHECKING:
    from reperf.record.off_cpu.snapshots import Snapshots
    from reperf.record.stepping.tracer import BranchTracer

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.08  # no record waits longer than this in a ring
_SIDE_BAND_PAUSE_SECONDS = 0.002  # so that a trickle of mmap calls wakes us once for many
_PERF_MAP_SECONDS = 0.004  # reused code has no name between two looks at a growing perf map
_ROUND_SECONDS = 0.025  # for so long after a round, the side band is read on its own
_BURST_SIZE = 16 << 10  # of the side band in one round; after that much, a pause could lose some


class Recorder:
    """Use it as a context manager: `start`, then `pump` while that is true, then `stop`."""

    def __init__(
        self,
        options: RecordOptions,
        make_stacks: MakeStacks | None = None,
        prepare: Callable[[], None] | None = None,
    ) -> None:
        """The call graph "auto" needs `make_stacks`. `prepare` runs in the command's process."""
        self._options = options
        self._tracer: BranchTracer | None = None
        self._busy_children: BusyChildren | None = None
        self._snapshots: Snapshots | None = None
        self._rounds_owed = 0
        self._round_due = 0.0
        self._recent_pids: list[int] = []
        self._sampled_pids: set[int] = set()
        self._pause_side_band = False
        self.lost = 0
        self._new_losses: list[int] = []
        with ExitStack() as cleanup:
            # First, since a client may wait for its FIFO to be opened even if we fail.
            self.control = cleanup.enter_context(Control(options.control))
            self._binaries = Binaries(options.build_ids) if options.build_ids.collect else None
            if self._binaries:
                self._binaries.use_clock(options.clock)
                cleanup.callback(self._binaries.close)
            self.workload = self._compilation_log = None
            if options.command and options.jit and self._binaries:
                self._compilation_log = self._binaries.ask_for_compilation_logs()
            if options.command:
                self.workload = Workload(options.command, lambda: self._prepare_command(prepare))
                cleanup.enter_context(self.workload)
            if options.priority:
                _run_in_real_time(options.priority)
            self.command_pid = self.workload.pid if self.workload else None
            self.event_set = EventSet(options, self.command_pid, cleanup)
            self._options = options._replace(target=self.event_set.target)
            self.header = Header(self.event_set, options.clock)
            fields = self.event_set.events[0].attr.sample_type
            self.maker = RecordMaker(fields, self.event_set.ids[0][0])
            self._is_tracing = SampleType.IDENTIFIER in fields and all(
                event.attr.type == EventType.TRACEPOINT for event in self.event_set.events
            )
            self._untold_losses = UntoldLosses(self.event_set, self.maker, options.clock)
            self._synthesizer = Synthesizer(
                self.maker, self.event_set.side_band_flags, options.synthesized, self._binaries
            )
            self._side_band = SideBandReader(
                self.event_set.rings.side_band.values(),
                self.maker,
                self._binaries,
                options.clock,
                self._current_records,
            )
            self._samples = make_sample_reader(
                self.event_set,
                make_stacks,
                self.header.ring_metadata,
                options.tries_stacks,
                cleanup,
            )
            self.tally, self.stacks = self._samples.tally, self._samples.stacks
            self._watch_rings()
            if options.off_cpu:
                self._snapshots = self._make_snapshots()
            if options.traced_branches is not None:
                self._start_tracer(options.traced_branches, cleanup)
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def build_id_feature(self) -> dict[int, bytes]:
        table = self._binaries and self._binaries.table()
        return {Feature.BUILD_ID: table} if table else {}

    def wake_on(self, descriptor: int) -> None:
        """Makes `pump` return as soon as this is readable."""
        self._any_ring.register(descriptor, select.POLLIN)
        self._sample_rings.register(descriptor, select.POLLIN)

    def start(self, write: Write, is_stream: bool = False) -> None:
        """The reader of a stream names samples as they come, and needs the JITs' lines by then."""
        options = self._options
        if is_stream and self._binaries:
            write(self._binaries.stream_perf_maps())
        if options.jit and options.target.attaches:
            from reperf.record.runtimes import advise, ask_for_perf_maps

            pids = existing.existing_threads(options.target)
            advise(pids)
            asked = ask_for_perf_maps(pids)  # now too, since code may be gone by the time we stop
            if self._binaries:
                self._binaries.note_asked_jvms(asked)
        if self.event_set.shares_rings:
            self._write_described(write, [encode_shared_rings(ENCODER)])
        if not all(event.attr.flags & AttrFlag.EXCLUDE_KERNEL for event in self.event_set.events):
            self._write_described(write, self._synthesizer.kernel())
        target, at_once = options.target, not options.control.delay.starts_disabled
        if target.pids and not target.with_children and target.user is None:
            self._busy_children = BusyChildren(target.pids, self.command_pid)
        if not target.is_command:
            # First, so that no mapping falls between it and /proc.
            self.event_set.side_band.enable()
            self._write_described(write, self._synthesizer.running(target))
        elif pid := self.command_pid:
            self._write_described(write, self._synthesizer.command(pid, options.command[0]))
        self._write_described(write, self._synthesizer.cgroups())
        if at_once and not target.is_command:
            self._switch_events(range(len(self.event_set.sampling)), True)
        elif at_once and self._snapshots:
            self._snapshots.begin(is_new=True)
        elif self._snapshots and not target.is_command:
            self._snapshots.prepare()  # so that the events start on time
        if self.workload:
            self.workload.start()
        if at_once and self._tracer:
            self._tracer.enable()
        self.control.start()
        log.debug("perf record has started")  # scripts wait for these very words

    @property
    def groups(self) -> list[EventGroup]:
        return self.event_set.groups

    def switch(self, indexes: Sequence[int], enabled: bool) -> None:
        """Starts or stops those of `groups`. The branch tracer can only start."""
        if self._tracer:
            self._tracer.enable()
        else:
            self._switch_events(indexes, enabled)

    def _switch_events(self, indexes: Sequence[int], enabled: bool) -> None:
        snapshots = self._snapshots
        if snapshots is None or snapshots.group not in indexes:
            self.event_set.switch(indexes, enabled)
        elif enabled:
            snapshots.prepare()
            self.event_set.switch(indexes, True)
            snapshots.begin()
        else:
            self.event_set.switch(indexes, False)
            snapshots.end()

    def pump(self, write: Write) -> bool:
        """Waits a moment for records, and writes them. False once it is time to stop."""
        poller, seconds = self._any_ring, _TICK_SECONDS
        if self._binaries and self._binaries.time_perf_maps():
            seconds = _PERF_MAP_SECONDS
        if self._side_band.is_behind:
            seconds = 0
        elif self._pause_side_band:
            poller, seconds = self._sample_rings, _SIDE_BAND_PAUSE_SECONDS
        patience = self.control.seconds_left()
        if self._snapshots:
            patience = min(patience, self._snapshots.seconds_left())
        ready = dict(poller.poll(min(seconds, patience) * 1000))
        now = time.monotonic()
        is_early = now < self._round_due and patience > _TICK_SECONDS
        if is_early and ready.keys() <= self._side_band_descriptors:
            self._read_side_band(write)
            return True
        self._round_due = now + _ROUND_SECONDS
        for descriptor, happened in ready.items():
            if happened & select.POLLHUP:  # the branch tracer has died, or a client has left
                poller.unregister(descriptor)
        goes_on = self.control.obey(self) and self.event_set.target_lives()
        self._drain(write)
        self._samples.adjust_rate()
        if self._busy_children:
            self._busy_children.check_once_due()
        return goes_on and not (self.workload and self.workload.poll() is not None)

    def stop(self, write: Write) -> None:
        if self._snapshots:  # they need the latest forks and mappings
            self._read_side_band(write)
        for group in (*self.event_set.sampling, self.event_set.side_band):
            group.disable()
        if self._snapshots:
            self._snapshots.end()
        if tracer := self._tracer:
            self._tracer = None
            self._write_own_samples(write, tracer.close())
        self._drain(write)
        while self._side_band.is_behind:
            self._drain(write)
        self._end_file(write)
        self._side_band.warn()
        if self._busy_children:
            self._busy_children.check()
        self._check_short_threads()

    def flush(self, write: Write) -> None:
        """Writes all that has happened so far, for a file that ends while the events go on."""
        if self._snapshots:
            self._snapshots.mark()
        self._drain(write)
        for records in self._side_band.read():  # the newest samples may lie in a newer mapping
            self._write_described(write, records)
        self._end_file(write)

    def last_records(self) -> list[bytes]:
        """After `stop` or `flush`. They must be the very last of a file, and not compressed."""
        return self._binaries.last_records() if self._binaries else []

    def loss_totals(self, count: int) -> bytes:
        """After `stop` or `flush`. Shares `count` out as the events lost since the last file."""
        events, left = self.event_set, sum(self._new_losses)
        records: list[bytes] = []
        for event, ids, lost in zip(events.events, events.ids, self._new_losses, strict=False):
            share = count * lost // left if left else count
            count, left = count - share, left - lost
            if share or not records:
                records.append(RecordMaker(event.attr.sample_type, ids[0]).lost_samples(share))
        return b"".join(records)

    def forget_processes(self, ended_before: int, needed: Collection[int]) -> None:
        """Leaves their JIT files out of `last_records`, but for those of the `needed` ids."""
        if self._binaries:
            self._binaries.forget_jit_files(ended_before, needed)

    def wait_for_cache(self) -> None:
        """The reader of a pipe looks there as soon as the pipe ends."""
        if self._binaries:
            self._binaries.wait_for_cache()

    def _end_file(self, write: Write) -> None:
        # A LOST record waits for the next sample, so only the events know of a loss at the end.
        self._new_losses = self.event_set.new_losses()
        # Even a 0 says that a LOST record here is about what an earlier file has counted.
        if any(self.event_set.losses) and not self._options.flight.overwrite:
            write(self.loss_totals(sum(self._new_losses)))
        self.lost = max(self.tally.lost, sum(self.event_set.losses))
        if self._options.jit:
            from reperf.record.runtimes import ask_for_perf_maps

            ask_for_perf_maps(self._sampled_pids)
            self._sampled_pids.clear()

    def _check_short_threads(self) -> None:
        running = self.event_set.sampling
        if running and self.workload and samples_whole_command(self._options, self.groups[0]):
            slowest = running[0].events[0].attr  # the rate is only ever lowered
            samples = self.tally.samples + self.lost
            warn_of_short_threads(slowest, self.workload.cpu_time, samples, self._side_band.forks)

    def _prepare_command(self, prepare: Callable[[], None] | None) -> None:
        if self._options.traced_branches is not None:
            from reperf.record.stepping.tracer import allow_tracing

            allow_tracing()
        if self._options.jit:
            from reperf.record.runtimes import switch_on_perf_support

            switch_on_perf_support(self._options.command, self._compilation_log)
        if prepare:
            prepare()

    def _watch_rings(self) -> None:
        self._any_ring, self._sample_rings = select.poll(), select.poll()
        for descriptor in self._samples.descriptors:
            self.wake_on(descriptor)
        if self.control.descriptor is not None:
            self.wake_on(self.control.descriptor)
        rings = self.event_set.rings.side_band.values()
        self._side_band_descriptors = {ring.descriptor for ring in rings}
        for descriptor in self._side_band_descriptors:
            self._any_ring.register(descriptor, select.POLLIN)

    def _make_snapshots(self) -> "Snapshots":
        from reperf.record.off_cpu.snapshots import Snapshots

        symbols = self._binaries.kallsyms if self._binaries else existing.read_kallsyms
        return Snapshots(
            self.event_set,
            self._options,
            self.command_pid,
            self._side_band.born,
            self.stacks,
            symbols,
        )

    def _start_tracer(self, depth: int, cleanup: ExitStack) -> None:
        from reperf.record.stepping.tracer import BranchTracer

        target = self._options.target
        self._tracer = BranchTracer(
            self.event_set.events[0].attr,
            sample_id=self.maker.event_id,
            pids=[self.workload.pid] if self.workload and target.is_command else target.pids,
            tids=target.tids,
            depth=depth,
            frequency=self._options.frequency,
            open_event=lambda attr, thread: syscall.open_event(attr, thread, syscall.ANY),
        )
        cleanup.callback(lambda: self._tracer and self._tracer.close())
        self.wake_on(self._tracer.fileno())

    def _current_records(self) -> Iterable[bytes]:
        """Of all that we watch now. A process that outlived its parent is known by its samples."""
        target = self._options.target
        roots = [self.workload.pid] if self.workload and target.is_command else target.pids
        return self._synthesizer.afresh(target, [*roots, *self._recent_pids])

    def _write_described(self, write: Write, records: Iterable[bytes]) -> None:
        """Writes records, after the build ids that were found while they were made."""
        data = b"".join(records)
        if self._binaries:
            data = self._binaries.take_announcements() + data
        if data:
            write(data)
            if self.stacks:
                self.stacks.add_side_band(data)

    def _read_side_band(self, write: Write) -> None:
        """At once, since a mapped file may soon be gone."""
        size = 0
        for records in self._side_band.read():
            self._write_described(write, records)
            size += sum(map(len, records))
            self._rounds_owed = 2
            if size >= _BURST_SIZE:
                self._samples.keep_up(write)
        self._pause_side_band = 0 < size < _BURST_SIZE

    def _drain(self, write: Write) -> None:
        """One round: all that the rings held at its start."""
        self._samples.begin_round()
        self._read_side_band(write)
        if self._tracer:
            self._write_own_samples(write, self._tracer.read())
        if self._samples.keep_up(write):
            self._rounds_owed = 2
        self._notice_sampled_processes(write)
        if self._samples.end_round(write):
            self._rounds_owed = 2
        if self._snapshots:
            self._write_own_samples(write, self._snapshots.take())
        elif self._is_tracing:
            self._write_own_samples(write, self._untold_losses.take())
        if self._rounds_owed:  # a reader releases a sample at the second end of a round after it
            self._rounds_owed -= 1
            write(FINISHED_ROUND)

    def _notice_sampled_processes(self, write: Write) -> None:
        self._recent_pids = list(self.tally.pids) or self._recent_pids
        if self._options.jit:
            self._sampled_pids |= self.tally.pids
        if self._binaries:
            self._binaries.notice_processes(self.tally.pids)
            self._write_described(write, ())
            if lines := self._binaries.take_new_lines():
                write(*lines)
        self.tally.pids.clear()

    def _write_own_samples(self, write: Write, samples: bytes) -> None:
        if samples:
            self.tally.count(array("Q", samples), 0, len(samples))
            self.tally.picked.clear()
            write(samples)
            self._rounds_owed = 2


def _run_in_real_time(priority: int) -> None:
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
    except PermissionError:
        raise ReperfError(f"-r {priority} needs root, or 'ulimit -r' of at least that") from None
