"""The side band so far, less all that no later sample can need.

A file that starts with it names its samples as the whole recording would. The records keep their
times and their order, so a reader replays the same forks, execs and mappings.
"""

import heapq
import struct
from collections.abc import Iterable
from itertools import chain, count

from reperf.base.ranges import RangeSet
from reperf.objects.jit_files import is_jitdump
from reperf.perfdata.constants import Misc, RecordType
from reperf.perfdata.notes import Place, place_of
from reperf.record.side_band import ENCODER, Mapping, RecordMaker
from reperf.tuples import NamedTuple

_HEADER = struct.Struct("=IH2x")
_THREAD = struct.Struct("=8xii")  # of a mapping, a name or namespaces: process and thread
_TASK = struct.Struct("=8xiiii")  # of a fork or an exit: process, parent, thread, parent thread
_NAME_OFFSET = 16
_FEWEST_TO_PRUNE = 64

_OF_ONE_PROCESS = frozenset(
    RecordType[name] for name in ("MMAP2", "COMM", "FORK", "EXIT", "NAMESPACES")
)
_LASTING = frozenset(RecordType[name] for name in ("MMAP", "CGROUP", "LOST"))


class _Entry(NamedTuple):
    time: int
    arrival: int
    record: bytes
    note: bytes = b""  # for this mapping alone


class _Process:
    def __init__(self, pid: int) -> None:
        self.origins: list[_Entry] = []  # its exec, or the forks by which it got its mappings
        self.mappings: list[_Entry] = []  # those that it inherited are its ancestors' records
        self.prune_at = _FEWEST_TO_PRUNE
        self.threads = {pid}
        self.names: dict[int, _Entry] = {}
        self.namespaces: dict[int, _Entry] = {}
        # Without its fork, perf takes a thread for the last user of its id.
        self.births: dict[int, _Entry] = {}

    def entries(self) -> Iterable[_Entry]:
        by_thread = (each.values() for each in (self.names, self.namespaces, self.births))
        return chain(self.origins, self.mappings, *by_thread)


class SideBandHistory:
    def __init__(self, maker: RecordMaker) -> None:
        self._maker = maker
        self._arrivals = count()
        self._lasting: list[_Entry] = []  # our notes, the kernel's code, cgroups, and gaps
        self._recent: list[_Entry] = []  # a heap
        self._processes: dict[int, _Process] = {}
        self._notes: dict[Place, bytes] = {}  # until their mappings come

    def add(self, time: int, record: bytes) -> None:
        entry = _Entry(time, next(self._arrivals), record)
        kind = _HEADER.unpack_from(record)[0]
        if kind == RecordType.MMAP2 and self._notes:
            mapping = Mapping.parse(record)
            place = Place(mapping.pid, mapping.time, mapping.start)
            entry = entry._replace(note=self._notes.pop(place, b""))
        if kind in _OF_ONE_PROCESS:
            heapq.heappush(self._recent, entry)
        elif noted := place_of(record, "="):
            self._notes[noted] = record
        elif kind in _LASTING or kind >= RecordType.ATTR:
            self._lasting.append(entry)

    def settle(self, time: int) -> None:
        """No sample that is still to be written is older than this."""
        while self._recent and self._recent[0].time <= time:
            self._apply(heapq.heappop(self._recent))

    def records(self) -> bytes:
        entries = {*self._lasting, *self._recent}
        for process in self._processes.values():
            entries.update(process.entries())
        ordered = sorted(entries)
        return b"".join([*(each.note for each in ordered), *(each.record for each in ordered)])

    def pids(self) -> set[int]:
        """Of the processes that live, and of those whose code they inherited."""
        origins = (entry for process in self._processes.values() for entry in process.origins)
        forks = (each for each in origins if _HEADER.unpack_from(each.record)[0] == RecordType.FORK)
        return {*self._processes, *(_TASK.unpack_from(fork.record)[1] for fork in forks)}

    def threads(self) -> set[int]:
        """Those that have not ended."""
        living = {tid for process in self._processes.values() for tid in process.threads}
        for entry in sorted(self._recent):
            kind = _HEADER.unpack_from(entry.record)[0]
            if kind == RecordType.COMM:
                living.add(_THREAD.unpack_from(entry.record)[1])
            elif kind == RecordType.FORK:
                living.add(_TASK.unpack_from(entry.record)[2])
            elif kind == RecordType.EXIT:
                living.discard(_TASK.unpack_from(entry.record)[2])
        return living

    def _apply(self, entry: _Entry) -> None:
        kind, misc = _HEADER.unpack_from(entry.record)
        if kind == RecordType.FORK:
            self._fork(entry)
            return
        if kind == RecordType.EXIT:
            self._exit(entry)
            return
        pid, tid = _THREAD.unpack_from(entry.record)
        process = self._process(pid)
        if kind == RecordType.MMAP2:
            process.mappings.append(entry)
            if len(process.mappings) > process.prune_at:
                process.mappings = _still_visible(process.mappings)
                process.prune_at = 2 * len(process.mappings) + _FEWEST_TO_PRUNE
        elif kind == RecordType.NAMESPACES:
            process.namespaces[tid] = entry
        elif misc & Misc.COMM_EXEC:
            program = self._processes[pid] = _Process(pid)
            program.origins, program.names = [entry], {tid: entry}
            program.namespaces = process.namespaces
        else:
            process.threads.add(tid)
            process.names[tid] = entry

    def _process(self, pid: int) -> _Process:
        if pid not in self._processes:
            self._processes[pid] = _Process(pid)
        return self._processes[pid]

    def _fork(self, entry: _Entry) -> None:
        pid, parent_pid, tid, parent_tid = _TASK.unpack_from(entry.record)
        parent = self._processes.get(parent_pid) or _Process(parent_pid)
        if pid == tid:
            child = self._processes[pid] = _Process(pid)
            child.origins, child.mappings = [*parent.origins, entry], parent.mappings.copy()
            child.prune_at = parent.prune_at
        process = self._process(pid)
        process.threads.add(tid)
        if pid != tid:
            process.births[tid] = entry
        # The parent may be renamed or gone by the time that we are asked.
        if named := parent.names.get(parent_tid):
            name = named.record[_NAME_OFFSET:].partition(b"\0")[0]
            sample_id = self._maker.sample_id(pid, tid, entry.time)
            body = ENCODER.pack("ii16s", pid, tid, name) + sample_id
            record = ENCODER.record(RecordType.COMM, body)
            process.names[tid] = _Entry(entry.time, next(self._arrivals), record)

    def _exit(self, entry: _Entry) -> None:
        pid, _, tid, _ = _TASK.unpack_from(entry.record)
        if process := self._processes.get(pid):
            process.threads.discard(tid)
            process.namespaces.pop(tid, None)
            process.births.pop(tid, None)
            if tid != pid:  # a process keeps its name for as long as any thread runs
                process.names.pop(tid, None)
            if not process.threads:
                del self._processes[pid]


def _still_visible(entries: list[_Entry]) -> list[_Entry]:
    """Without the mappings that later ones cover.

    Only another file's code covers a file's, since a program may move its code to huge pages.
    """
    anything, file_code = RangeSet(), RangeSet()
    kept = []
    for entry in reversed(entries):
        mapping = Mapping.parse(entry.record)
        span = mapping.start, mapping.start + mapping.size
        is_covered = anything.covers(*span)
        anything.add(*span)
        if mapping.executable and mapping.is_file:
            is_covered = file_code.covers(*span)
            file_code.add(*span)
        if not is_covered or is_jitdump(mapping.path):
            kept.append(entry)
    return kept[::-1]
