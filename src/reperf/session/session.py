"""One pass over one recording: the path that every reading command takes."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property, reduce
from operator import or_
from typing import TYPE_CHECKING, Self, TypeVar

from reperf.base.pool import nothing_to_do
from reperf.errors import UsageError
from reperf.machine.forgetting import burden, forget_dead
from reperf.machine.machine import Machine
from reperf.objects.bundle import opening
from reperf.objects.code import CodeObject
from reperf.parallel import thread_count
from reperf.perfdata import machine_features
from reperf.perfdata.constants import Feature, SampleType
from reperf.perfdata.reader import Recording
from reperf.profile.edges import EdgeTable
from reperf.profile.frames import FrameTable
from reperf.profile.model import EventCounts, Profile
from reperf.profile.names import FrameNames
from reperf.profile.quality.counts import QualityCounts
from reperf.profile.quality.notices import log_notices
from reperf.profile.quality.summary import Quality
from reperf.profile.sinks.batch import SampleBatch
from reperf.profile.sinks.needs import NAMED_STACKS, Needs
from reperf.profile.sinks.sink import Sink
from reperf.profile.sinks.stack_totals import StackTotals
from reperf.profile.stacks import StackTable
from reperf.profile.totals import Totals
from reperf.session.filters import time_ranges
from reperf.session.options import DEFAULT_MAX_STACK, ReadOptions
from reperf.session.replay import Replay
from reperf.session.selector import Selector
from reperf.session.symbolizer import Symbolizer
from reperf.session.value_sets import ValueSets
from reperf.session.waits.events import plan_waits
from reperf.session.workers.renumber import renumber
from reperf.session.workers.runs import Pipeline, decode_runs
from reperf.session.workers.setup import WorkerSetup
from reperf.unwind.arch import machine_of_uname

if TYPE_CHECKING:
    from reperf.tracepoints.event_format import EventFormat

__all__ = ["ReadOptions", "Session"]

log = logging.getLogger(__name__)

T = TypeVar("T")

MOST_REMEMBERED = 200_000  # frames and mappings that a live session gains before it forgets


class Session:
    """`threads`, `objects`, `frames`, `edges` and `value_sets` grow as batches are read."""

    def __init__(self, recording: Recording, options: ReadOptions) -> None:
        self.recording = recording
        self.options = options
        self.machine = Machine(recording, options.symbols)
        self.events = recording.events
        self.threads = self.machine.tasks.threads
        self.task_names = self.machine.tasks.names
        self.objects = self.machine.objects
        self.frames = FrameTable()
        self.edges = EdgeTable()
        self.value_sets = ValueSets(Needs())
        self._needs = Needs()
        self._sinks: tuple[Sink, ...] = ()
        self._stack_filter: Sink | None = None
        self._start_naming()
        self._most_remembered = MOST_REMEMBERED
        self.time_ranges = time_ranges(options.filters.time, recording)
        self._selector = Selector(options.filters, self.time_ranges, self.machine)
        self._replay: Replay | None = None
        self._setup = WorkerSetup(self)
        self._cleanup = ExitStack()
        self._check_filters()
        if any(event.name == "unknown tracepoint" for event in self.events):
            formats = self.tracepoint_formats.items()
            recording.name_tracepoints({id: f"{each.system}:{each.name}" for id, each in formats})

    @classmethod
    def open(cls, path: str, options: ReadOptions) -> Self:
        """`path` is a recording, a bundle, or "-" for standard input."""
        with ExitStack() as cleanup:
            recording_path, folder = cleanup.enter_context(opening.opened(path))
            if folder is not None:
                options = options._replace(symbols=options.symbols._replace(bundle=folder))
            recording = cleanup.enter_context(Recording.open(recording_path, options.force))
            session = cls(recording, options)
            session._cleanup.push(cleanup.pop_all())
        return session

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._report_progress(None)
        self.recording.close()
        self._cleanup.close()

    def code(self, number: int) -> CodeObject:
        return self.machine.code(number)

    @cached_property
    def elf_machine(self) -> int:
        """The recording's architecture, as ELF numbers it; 0 if nothing tells."""
        stated, _ = machine_features.elf_machine(self.recording)
        if machine := stated or machine_of_uname(self.machine.host.arch):
            return machine
        # A recording that was cut short has lost its features, but its programs know.
        binaries = (self.code(number).binary() for number in range(len(self.objects)))
        return next((binary.machine for binary in binaries if binary), 0)

    @cached_property
    def tracepoint_formats(self) -> "dict[int, EventFormat]":
        """By the `config` of their events."""
        from reperf.tracepoints.data import parse_tracing_data

        data = self.recording.features.get(Feature.TRACING_DATA)
        return parse_tracing_data(data, self.recording.name) if data else {}

    @property
    def names(self) -> FrameNames:
        return self._symbolizer.names

    def run(self, *sinks: Sink, warn: bool = True) -> Profile:
        """Feeds the samples that pass the filters to the sinks, and logs the profile's notices.

        The samples can be read once.
        """
        needs = reduce(or_, (sink.needs for sink in sinks))
        if self.options.filters.judges_stacks:
            from reperf.session.stack_filter import StackFilter

            self._stack_filter = StackFilter(self, needs)
            needs |= self._stack_filter.needs
        is_plain = not str(self.options.filters) and not any(
            SampleType.READ in event.attr.sample_type for event in self.events
        )
        if not (is_plain and all(sink.needs.raw_events for sink in sinks)):
            needs = needs._replace(raw_events=frozenset())
        self._use_sinks(sinks, needs)
        for batch in self.batches(needs):
            for sink in self._sinks:
                sink.add(batch)
        profile = self.profile_so_far()
        if warn:
            log_notices(profile)
        return profile

    def profile(self, needs: Needs = NAMED_STACKS, warn: bool = True) -> Profile:
        """Reads all the samples, keeping one row for each distinct stack."""
        return self.run(StackTotals(needs), warn=warn)

    def profile_so_far(self) -> Profile:
        """It shares the session's tables, so it changes if reading goes on."""
        if self._needs.symbols:
            self._symbolizer.catch_up(self._looks_ahead)
        if self._needs.start_lines:
            from reperf.session.start_lines import add_start_lines

            add_start_lines(self.names, self.frames, self.code)
        depth_was_chosen = self.options.max_stack != DEFAULT_MAX_STACK
        profile = Profile(
            self.events,
            self.counts(),
            self.threads,
            self.task_names,
            self.objects,
            self.frames,
            self.names,
            StackTable(),
            Totals(),
            self.value_sets.values,
            Quality(
                filters=str(self.options.filters),
                depth_was_chosen=depth_was_chosen,
                cut_short=int(self.recording.is_cut_short),
                in_pid_namespace=self._replay is not None and self._replay.in_pid_namespace,
            ),
        )
        for sink in self._sinks:
            profile = sink.finish(profile)
        return profile

    def go_on_with(self, *sinks: Sink, forget: bool = False) -> None:
        """For a live session, while it waits for input: replaces the sinks, which need the same.

        It may forget dead processes now, and all names; with `forget` it does. The profile so far
        is then void.
        """
        if forget or len(self.frames) + burden(self.machine) > self._most_remembered:
            forget_dead(self.machine)
            self.frames, self.edges = FrameTable(), EdgeTable()
            self._setup.dismiss()
            self._start_naming()
            self._most_remembered = MOST_REMEMBERED + burden(self.machine)
        self._use_sinks(sinks, self._needs)

    def counts(self) -> list[EventCounts]:
        """For each event, what has been read so far."""
        counts = [EventCounts()] * len(self.events)
        if replay := self._replay:
            lost = replay.losses.by_event()
            for event, sums in enumerate(
                zip(replay.sample_counts, replay.period_sums, strict=True)
            ):
                counts[event] = EventCounts(*sums, lost[event])
        return counts

    def batches(self, needs: Needs) -> Iterator[SampleBatch]:
        """All of them, for a caller that reads two sessions in step.

        Under `run`, it leaves out those that jobs have fed to the sinks.
        """
        self._needs, self.value_sets = needs, ValueSets(needs)
        self.value_sets.read_tracepoints_of(self)
        self._start_naming()
        self.machine.maps_data = needs.data_frames
        if not needs.verbatim:
            self.recording.drop_map_notes()
        replay = self._replay = Replay(
            self.recording,
            self.machine,
            self._selector,
            needs.side_records,
            needs.verbatim,
            lambda: self.elf_machine,
        )
        if needs.raw_events:
            from reperf.session.raw_batches import RawBatches

            yield from self._watched(RawBatches(self.recording, replay, needs.raw_events))
            return
        if wait_events := plan_waits(self, needs):
            replay.weigh_waits(wait_events)
        pipeline = self._pipeline(needs, has_waits=wait_events is not None)
        for batch in decode_runs(self._watched(replay.runs()), pipeline):
            self.value_sets.number(batch)
            if needs.names_early:
                self._symbolizer.catch_up(self._looks_ahead)
            yield batch
        self.recording.pool.meanwhile = nothing_to_do
        self.recording.arena.release()
        self._setup.dismiss()
        chosen = self.options.filters.branch_dso
        if chosen and not any(self._setup.kept_branch_objects()):
            log.warning("--branch-dso: %s has no object named %s", self.recording.name, chosen)

    def _pipeline(self, needs: Needs, has_waits: bool) -> Pipeline:
        recording, setup = self.recording, self._setup
        pool, arena = recording.pool, recording.arena
        keeps_records = needs.verbatim or needs.records
        setup.needs, setup.may_unwind_early = needs, not (keeps_records or has_waits)
        # A live stream's samples must not wait for later ones, and raw fields lie in the records.
        has_raw = any(SampleType.RAW in event.attr.sample_type for event in self.events)
        reads_ahead = not (keeps_records or has_raw or recording.is_live)
        replays_ahead = reads_ahead and pool.threads > 1 and recording.plain_file is not None
        arena.is_read_late = replays_ahead
        self.machine.share(pool.settle)
        if needs.symbols and self._looks_ahead:
            pool.meanwhile = self._work_ahead
        needs_gil = needs.columns or needs.names_early or any(s.needs_gil for s in self._sinks)
        # Only a sink whose stacks the workers number can do without its `add`.
        feeds_in_jobs = replays_ahead and setup.has_only_numbers and not needs_gil
        return Pipeline(
            pool,
            arena.data,
            setup.workers_for,
            self._renumber,
            reads_ahead,
            replays_ahead,
            self._sinks if feeds_in_jobs else (),
        )

    def _use_sinks(self, sinks: tuple[Sink, ...], needs: Needs) -> None:
        """A cut or a missing name may be why the stack filter drops a sample, so those count."""
        quality, chooser = QualityCounts(needs, self.frames, self.code), self._stack_filter
        self._sinks = (quality, chooser, *sinks) if chooser else (*sinks, quality)
        if needs.raw_events:  # there are no frames to judge
            self._sinks = sinks
        table = self._setup.stack_table = self._sinks[0].stack_table()
        self._setup.has_only_numbers = table is not None and len(self._sinks) == 2  # and quality

    def _start_naming(self) -> None:
        inlines = self._needs.inlines and self.options.inline
        self._symbolizer = Symbolizer(self.frames, self.machine, inlines, self._needs.lines)

    @cached_property
    def _looks_ahead(self) -> bool:
        """A stream's build ids may come last. Downloads go side by side only if begun together."""
        return thread_count() > 1 and not (self.recording.is_pipe or self.machine.store.downloads)

    def _work_ahead(self) -> bool:
        return self._symbolizer.work_ahead()  # a live session may have replaced it

    def _renumber(self, batch: SampleBatch) -> None:
        renumber(batch, self.frames, self.edges)

    def _watched(self, runs: Iterable[T]) -> Iterator[T]:
        for run in runs:
            yield run
            self._report_progress(self.recording.progress)
        self._report_progress(None)

    def _check_filters(self) -> None:
        filters = self.options.filters
        for flag, value, field in (
            ("--cpu", filters.cpus, SampleType.CPU),
            ("--time", filters.time, SampleType.TIME),
        ):
            if value and not any(field in event.attr.sample_type for event in self.events):
                raise UsageError(
                    f"{flag}: the samples of {self.recording.name} do not have that field"
                )

    def _report_progress(self, progress: tuple[int, int] | None) -> None:
        if self.options.progress:
            self.options.progress(progress)
