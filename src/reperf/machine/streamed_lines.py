"""Maps the code of those lines of perf maps that a stream brings while their JIT runs.

A frame keeps the name that it once got, so no object may grow. Each note is a layer of its own,
or one for each batch if its lines overlap. Where no notes come, a JIT's file is read once, and
memory loses its name as soon as the file lists other code there.
"""

import heapq
from bisect import bisect_right
from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING

from reperf.machine.code_loads import LAST_ADDRESS, NEVER
from reperf.machine.jit_processes import JitProcesses
from reperf.machine.object_table import ObjectTable
from reperf.machine.spaces import AddressSpaces
from reperf.machine.tasks import TaskTable
from reperf.objects.identity import FIRST_NAMED, NAMELESS, SKIPPED, UNREAD, ObjectKind, ProcessLife
from reperf.objects.jit_files import JitFiles, NewLines, SkippedLines
from reperf.objects.store import ObjectStore
from reperf.tuples import NamedTuple

if TYPE_CHECKING:
    from reperf.objects.perf_map.lines import MapLines


class _Batch(NamedTuple):
    """The lines of a note that appeared between the same two looks at their map."""

    pid: int
    since: int
    latest: int  # their code is there by then
    lines: "MapLines"  # the whole note's
    members: Sequence[int]
    text: bytes  # of their layer


class _DumpEnd(NamedTuple):
    """The last load that a jitdump held when it was read."""

    pid: int
    since: int


class _Unread(NamedTuple):
    """Memory that may hold newer code than the JIT's file did when it was read."""

    pid: int
    since: int
    ranges: list[tuple[int, int]]


_Due = _Batch | SkippedLines | _DumpEnd | _Unread


class StreamedLines:
    def __init__(
        self,
        files: JitFiles,
        tasks: TaskTable,
        spaces: AddressSpaces,
        table: ObjectTable,
        store: ObjectStore,
        jits: JitProcesses,
    ) -> None:
        self.were_any = False
        self._files = files
        self._notes = files.new_lines
        self._tasks = tasks
        self._spaces = spaces
        self._table = table
        self._store = store
        self._jits = jits
        self._heap: list[tuple[int, int, _Due]] = []  # by time, and then by turn
        self._begun: dict[int, tuple[int, _Batch]] = {}  # for each id, until its latest time
        self._noted_since: dict[int, int] = {}  # for each id, of its last program that has notes
        self._turns = count()

    @property
    def next_time(self) -> int:
        while self._notes:
            note = self._notes.popleft()
            self._noted_since[note.pid] = note.since
            if isinstance(note, SkippedLines):
                self._push(note.earliest, note)
            else:
                self._schedule(note)
        return self._heap[0][0] if self._heap else NEVER

    def end_dump(self, pid: int, mapped_at: int, last_time: int) -> None:
        """Its last loads may cover newer lines of their batch, which must then be loaded again."""
        if self._files.is_streamed:
            self._push(last_time, _DumpEnd(pid, mapped_at))

    def look_at_files(self) -> None:
        for ref, last_time in self._jits.running_files():
            assert ref.life
            if not self._has_notes(ref.life.pid, ref.life.since):
                self.doubt(ref.life, last_time, self._store.open(ref).newer_code())

    def doubt(self, life: ProcessLife, time: int, ranges: list[tuple[int, int]]) -> None:
        """From then on this memory has no name, unless notes tell what lies there."""
        if ranges:
            self._push(time, _Unread(life.pid, life.since, ranges))

    def load_until(self, now: int) -> None:
        while self._heap and self._heap[0][0] <= now:
            time, turn, due = heapq.heappop(self._heap)
            process = self._tasks.processes[self._tasks.find(due.pid, due.pid)]
            if isinstance(due, _Unread) and self._has_notes(due.pid, due.since):
                continue
            begun = self._begun.pop(due.pid, None)
            if self._jits.start_time(process) > due.since:  # it runs another program by now
                continue
            if isinstance(due, SkippedLines):
                self._take_names_away(process, due.pid)
            elif isinstance(due, _Unread):
                self._mark_unread(process, due)
            elif isinstance(due, _DumpEnd):
                if begun:
                    self._begin(process, *begun)
            elif time >= due.latest:
                self._load(process, due, is_early=False)
            elif due.latest <= now:  # no sample lies between its two times
                heapq.heappush(self._heap, (due.latest, turn, due))
            else:
                self._begin(process, turn, due)

    def _begin(self, process: int, turn: int, batch: _Batch) -> None:
        self._begun[batch.pid] = turn, batch
        waiting = self._load(process, batch, is_early=True)
        heapq.heappush(self._heap, (batch.latest, turn, batch._replace(members=waiting)))

    def _load(self, process: int, batch: _Batch, is_early: bool) -> list[int]:
        """Returns the lines that must wait for their latest time, since other code lies there."""
        spaces, refs = self._spaces, self._table.refs
        named = self._number(process, batch.pid, FIRST_NAMED, batch.text)
        nameless = self._number(process, batch.pid, NAMELESS)
        ranges, space, waiting = batch.lines.ranges, self._tasks.spaces[process], []
        file_kind, dump_kind = ObjectKind.FILE, ObjectKind.JITDUMP  # looking them up is slow
        for line in batch.members:
            start, end = ranges[line]
            end = min(end, LAST_ADDRESS)
            there = [spaces.find(space, start)]
            if spaces.ends[there[0]] < end:
                there = spaces.overlapping(space, start, end)
            has_file = has_load = has_dump = False
            for mapping in there:
                ref = refs[spaces.objects[mapping]]
                has_file |= ref.kind is file_kind
                has_dump |= ref.kind is dump_kind
                has_load |= ref.was_loaded
            if has_dump and self._is_dumped(there[0], start, end, batch.lines.name(line)):
                continue
            if waits := is_early and (has_file or has_load):
                waiting.append(line)
            if not has_file:  # V8 lists its binary's code too, for which that file is better
                space = spaces.add(space, start, end, start, nameless if waits else named)
        self._tasks.spaces[process] = space
        return waiting

    def _take_names_away(self, process: int, pid: int) -> None:
        spaces, space = self._spaces, self._tasks.spaces[process]
        owner = self._number(process, pid, SKIPPED)
        for mapping in spaces.overlapping(space, 0, LAST_ADDRESS):
            ref = self._table.refs[spaces.objects[mapping]]
            if ref.kind in (ObjectKind.ANONYMOUS, ObjectKind.JITDUMP):
                start = spaces.starts[mapping]
                space = spaces.add(space, start, spaces.ends[mapping], start, owner)
        self._tasks.spaces[process] = space

    def _has_notes(self, pid: int, since: int) -> bool:
        return self._noted_since.get(pid, -1) >= since

    def _mark_unread(self, process: int, unread: _Unread) -> None:
        spaces, space, refs = self._spaces, self._tasks.spaces[process], self._table.refs
        owner = self._number(process, unread.pid, UNREAD)
        for start, end in dict.fromkeys(unread.ranges):
            end = min(end, LAST_ADDRESS)
            there = spaces.overlapping(space, start, end)
            if not any(refs[spaces.objects[each]].kind is ObjectKind.FILE for each in there):
                space = spaces.add(space, start, end, start, owner)
        self._tasks.spaces[process] = space

    def _number(self, process: int, pid: int, layer: int, text: bytes = b"") -> int:
        whole = self._table.refs[self._jits.perf_map(process, pid)]
        return self._table.number(whole._replace(layer=layer, lines=text))

    def _is_dumped(self, mapping: int, start: int, end: int, name: str) -> bool:
        """Whether it has this function from a jitdump, which tells more of it."""
        spaces = self._spaces
        ref = self._table.refs[spaces.objects[mapping]]
        if ref.kind is not ObjectKind.JITDUMP:
            return False
        symbol = self._store.open(ref).symbol_at(spaces.offsets[mapping])
        found = spaces.starts[mapping], spaces.ends[mapping], symbol and symbol.name
        return found == (start, end, name)

    def _schedule(self, note: NewLines) -> None:
        from reperf.objects.perf_map.lines import MapLines

        lines = MapLines(note.text)
        places, first = lines.name_places.to_array(), 0
        has_overlaps = lines.symbols.table.has_overlaps()
        for size, earliest, latest in note.times:
            if (end := bisect_right(places, size)) > first:
                # The lines of a batch hold from one moment, so the last at an address names it.
                text = lines.text_from(first, end - 1) if has_overlaps else lines.text
                batch = _Batch(note.pid, note.since, latest, lines, range(first, end), text)
                self._push(earliest, batch)
                first = end

    def _push(self, time: int, due: _Due) -> None:
        self.were_any = True
        time = min(max(time, due.since + 1), NEVER)  # after the fork or exec is replayed
        heapq.heappush(self._heap, (time, next(self._turns), due))
