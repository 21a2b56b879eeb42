"""Makes a session's workers, and tells them before each run what is wanted of them."""

from functools import partial, reduce
from operator import or_
from typing import TYPE_CHECKING

from reperf.base.lists import IntList
from reperf.objects.identity import UNKNOWN_OBJECT, ObjectKind
from reperf.perfdata.constants import SampleType
from reperf.profile.sinks.needs import Needs
from reperf.profile.stacks import StackTable
from reperf.session.tracepoints import tracepoint_events
from reperf.session.workers.entry_frames import EntryFrames
from reperf.session.workers.locator import FrameLocator
from reperf.session.workers.pending import PendingSamples
from reperf.session.workers.worker import Worker
from reperf.session.workers.workers import Workers
from reperf.unwind.styles import make_unwinder
from reperf.unwind.system_calls import SystemCalls

if TYPE_CHECKING:
    from reperf.session.early.plan import EarlyUnwinding
    from reperf.session.session import Session


class WorkerSetup:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self.needs = Needs()
        self.may_unwind_early = False
        # The table in which to number stacks, and whether no sink needs more than those numbers.
        self.stack_table: StackTable | None = None
        self.has_only_numbers = False
        self._style = ""
        self._workers: Workers | None = None
        self._early: EarlyUnwinding | None = None
        self._branch_objects = IntList()
        self._nameless_objects = IntList()
        self._traces_system_calls = IntList()  # by event

    def workers_for(self, pending: PendingSamples) -> Workers:
        """For a run that has just been replayed."""
        style = self._unwind_style()
        if self._session.options.filters.branch_dso:
            self.kept_branch_objects()
        if self.needs.data_frames and not self.needs.data_offsets:
            self._find_nameless_objects()
        if len(self._traces_system_calls) < len(events := self._session.events):
            calls = tracepoint_events(self._session, "syscalls:*", "raw_syscalls:*")
            self._traces_system_calls = IntList(event in calls for event in range(len(events)))
        if self._workers is None or style != self._style:  # a stream may declare an event late
            self._style = style
            self._workers = self._new_workers()
        self._entry_frames.make_room()
        if self._early:
            self._early.learn(pending)
        for worker in self._workers.made():
            self._instruct(worker)
        return self._workers

    def dismiss(self) -> None:
        """Frees the workers, and all that they have learnt."""
        if self._early:
            self._early.end()
        self._workers = self._early = None

    def kept_branch_objects(self) -> IntList:
        """For each object, whether --branch-dso keeps it."""
        chosen = self._session.options.filters.branch_dso
        for ref in self._session.objects[len(self._branch_objects) :]:
            self._branch_objects.append(chosen in (ref.name, ref.path))
        return self._branch_objects

    def _find_nameless_objects(self) -> None:
        """A number that stands for no object may yet be given to one that has names."""
        for ref in self._session.objects[len(self._nameless_objects) :]:
            self._nameless_objects.append(ref.kind is ObjectKind.UNKNOWN and ref != UNKNOWN_OBJECT)

    def _new_workers(self) -> Workers:
        session = self._session
        threads = session.recording.pool.threads
        self._entry_frames = EntryFrames(threads)
        elf_machine = session.elf_machine if self._style != "none" else 0
        workers = Workers(threads, partial(self._new_worker, elf_machine))
        if (
            self.may_unwind_early
            and self._style == "native"
            and SampleType.STACK_USER in self._fields()
        ):
            from reperf.session.early.plan import plan_early_unwinding

            self._early = plan_early_unwinding(session.recording, workers)
        return workers

    def _new_worker(self, elf_machine: int, thread: int) -> Worker:
        session = self._session
        unwinder = make_unwinder(self._style, elf_machine, session.machine.spaces, session.code)
        locator = FrameLocator(session.machine.spaces, session.frames, self._entry_frames)
        system_calls = SystemCalls(session.machine.spaces, session.code, unwinder.readers)
        worker = Worker(
            session.recording,
            locator,
            session.edges,
            unwinder,
            system_calls,
            session.options,
            thread,
        )
        self._instruct(worker)
        return worker

    def _instruct(self, worker: Worker) -> None:
        """Other workers may be running, so it changes nothing that they share."""
        session = self._session
        kept = self._branch_objects if session.options.filters.branch_dso else None
        columns = session.value_sets.columns
        worker.want(
            self.needs,
            columns,
            kept,
            self._nameless_objects,
            self.stack_table,
            self.has_only_numbers,
            self._traces_system_calls,
        )

    def _fields(self) -> SampleType:
        events = self._session.events
        return reduce(or_, (event.attr.sample_type for event in events), SampleType(0))

    def _unwind_style(self) -> str:
        """Only our own unwinder judges frame-pointer chains."""
        chosen, fields = self._session.options.unwind_style, self._fields()
        if not self.needs.stacks or chosen == "none":
            return "none"
        if SampleType.REGS_USER in fields:
            return chosen
        return "native" if SampleType.CALLCHAIN in fields else "none"
