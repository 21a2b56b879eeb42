"""What derived keys need that only an open recording can tell: data symbols, and the like."""

from collections.abc import Mapping, Sequence
from functools import cache

from reperf.objects.code import CodeObject
from reperf.objects.identity import ObjectKind
from reperf.perfdata import machine_features
from reperf.profile.model import Profile
from reperf.profile.sinks.batch import SampleBatch
from reperf.profile.sinks.needs import Needs
from reperf.profile.sinks.sink import Sink
from reperf.report.derived import DATA_ADDRESS, MOMENT, DataAddress
from reperf.report.running_threads import RunningThreads
from reperf.session.session import Session
from reperf.text import printable
from reperf.tuples import NamedTuple

_USUAL_LINE_SIZE = 64


class Surroundings(NamedTuple):
    data_addresses: Mapping[tuple[int, int], DataAddress] = {}  # by thread and value set
    sockets: Sequence[int] = ()  # by CPU
    parallelism: Mapping[tuple[int, int], int] = {}  # by thread and value set


def read_with_surroundings(
    session: Session, counts_threads: bool, totals: Sink, *others: Sink
) -> tuple[Profile, Surroundings]:
    addresses = [_DataAddresses(session)] if DATA_ADDRESS in totals.needs.columns else []
    running = [RunningThreads(session)] if counts_threads else []
    profile = session.run(totals, *others, *addresses, *running)
    topology = machine_features.cpu_topology(session.recording)
    sockets = [socket for _, socket in topology.core_and_socket_ids]
    named = addresses[0].named() if addresses else {}
    return profile, Surroundings(named, sockets, running[0].counts if running else {})


class _DataAddresses(Sink):
    """Notes what each sample's process had mapped at its data address, at that moment."""

    def __init__(self, session: Session) -> None:
        super().__init__(Needs(data_frames=True, columns=frozenset({DATA_ADDRESS, MOMENT})))
        self._session = session
        self._found: dict[tuple[int, int], tuple[int, int, tuple[int, int]]] = {}

    def add(self, batch: SampleBatch) -> None:
        for thread, value_set, address, frame in zip(
            batch.threads, batch.value_sets, batch.data_addresses, batch.data_frames, strict=True
        ):
            self._found[thread, value_set] = address, frame, self._in_file(thread, address, frame)

    def named(self) -> dict[tuple[int, int], DataAddress]:
        """By thread and value set."""
        session = self._session
        line_size = machine_features.cache_line_size(session.recording) or _USUAL_LINE_SIZE

        @cache
        def name(address: int, frame: int, in_file: tuple[int, int]) -> DataAddress:
            symbol = session.names.symbol(frame)
            owner, text = symbol.object, symbol.name
            distance = session.frames.offset_of(frame) - symbol.offset
            if not text and (variable := _zeroed_variable(session.code(in_file[0]), in_file[1])):
                owner, (text, distance) = in_file[0], variable
            owner_name = printable(session.objects[owner].name)
            return DataAddress(address, owner_name, printable(text), distance, line_size)

        return {sample: name(*place) for sample, place in self._found.items()}

    def _in_file(self, thread: int, address: int, frame: int) -> tuple[int, int]:
        """An object and an offset. Anonymous memory counts as going on from the mapping below."""
        session, tasks, spaces = (
            self._session,
            self._session.machine.tasks,
            self._session.machine.spaces,
        )
        owner, who = session.frames.object_of(frame), session.threads[thread]
        is_anonymous = owner and session.objects[owner].kind is ObjectKind.UNKNOWN
        # The machine is a little ahead of the batch, so the process may run another program by now.
        if is_anonymous and tasks.current_threads[who.task] == thread:
            space = tasks.spaces[who.process_task]
            mapping = spaces.find(space, address)
            if spaces.objects[mapping] == owner and spaces.starts[mapping]:
                below = spaces.find(space, spaces.starts[mapping] - 1)
                return spaces.objects[below], spaces.offset_of(below, address)
        return owner, session.frames.offset_of(frame)


def _zeroed_variable(code: CodeObject, offset: int) -> tuple[str, int] | None:
    """One in `.bss`, which lies past the part of a segment that the file holds."""
    binary = None if code.ref.in_kernel else code.binary()
    for load in binary.loads if binary else ():
        if load.file_size <= offset - load.offset < load.memory_size:
            name, distance = code.variable_at(load.address + offset - load.offset)
            return (name, distance) if name else None
    return None
