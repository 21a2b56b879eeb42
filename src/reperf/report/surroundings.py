"""What derived keys need that only an open recording can tell: data symbols, and the like."""

from collections.abc import Sequence
from functools import cache
from itertools import starmap

from reperf.base.lists import IntList
from reperf.objects.code import CodeObject
from reperf.objects.identity import ObjectKind
from reperf.perfdata import machine_features
from reperf.profile.model import Profile
from reperf.profile.sinks.batch import SampleBatch
from reperf.profile.sinks.needs import Needs
from reperf.profile.sinks.sink import Sink
from reperf.profile.sinks.stack_totals import StackTotals
from reperf.report.derived import DATA_ADDRESS, DataAddress
from reperf.report.running_threads import RunningThreads
from reperf.session.session import Session
from reperf.text import printable
from reperf.tuples import NamedTuple

_USUAL_LINE_SIZE = 64


class Surroundings(NamedTuple):
    data_addresses: Sequence[DataAddress] = ()  # by the value of DATA_ADDRESS
    sockets: Sequence[int] = ()  # by CPU


def read_with_surroundings(
    session: Session, counts_threads: bool, needs: Needs, *others: Sink
) -> tuple[Profile, Surroundings]:
    addresses = _DataAddresses(session)
    if DATA_ADDRESS in needs.columns:
        needs |= addresses.needs
    if counts_threads:
        needs |= RunningThreads(session).needs
    profile = session.run(StackTotals(needs), *others)
    topology = machine_features.cpu_topology(session.recording)
    sockets = [socket for _, socket in topology.core_and_socket_ids]
    return profile, Surroundings(addresses.named(), sockets)


class _DataAddresses:
    """Numbers the data addresses, each with what its process had mapped there at that moment."""

    def __init__(self, session: Session) -> None:
        self.needs = Needs(data_frames=True, workings=frozenset({(DATA_ADDRESS, self._numbers)}))
        self._session = session
        self._places: dict[tuple[int, int, tuple[int, int]], int] = {}

    def _numbers(self, batch: SampleBatch) -> IntList:
        number = cache(self._number)  # the mappings may differ by the next batch
        return IntList(map(number, batch.threads, batch.data_addresses, batch.data_frames))

    def _number(self, thread: int, address: int, frame: int) -> int:
        place = address, frame, self._in_file(thread, address, frame)
        return self._places.setdefault(place, len(self._places))

    def named(self) -> list[DataAddress]:
        session = self._session
        line_size = machine_features.cache_line_size(session.recording) or _USUAL_LINE_SIZE
        name_of = cache(lambda owner: printable(session.objects[owner].name))

        def name(address: int, frame: int, in_file: tuple[int, int]) -> DataAddress:
            symbol = session.names.symbol(frame)
            owner, text = symbol.object, symbol.name
            distance = session.frames.offset_of(frame) - symbol.offset
            if not text and (variable := _zeroed_variable(session.code(in_file[0]), in_file[1])):
                owner, (text, distance) = in_file[0], variable
            return DataAddress(address, name_of(owner), printable(text), distance, line_size)

        return list(starmap(name, self._places))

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
