"""Maps the code of those lines of perf maps that a stream brings while their JIT runs.

A frame keeps the name that it once got, so no object may grow. Each note is spread over layers of
its own, and every line is mapped to one of them.
"""

import heapq
from functools import cache
from itertools import count

from reperf.machine.code_loads import LAST_ADDRESS, NEVER
from reperf.machine.jit_processes import JitProcesses
from reperf.machine.object_table import ObjectTable
from reperf.machine.spaces import AddressSpaces
from reperf.machine.tasks import TaskTable
from reperf.objects.identity import NAMELESS, ObjectKind
from reperf.objects.jit_files import JitFiles, NewLines
from reperf.objects.store import ObjectStore
from reperf.tuples import NamedTuple


class _Line(NamedTuple):
    pid: int
    since: int
    start: int
    end: int
    name: str
    layer_text: bytes
    latest: int  # its code is there by then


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
        self._notes = files.new_lines
        self._tasks = tasks
        self._spaces = spaces
        self._table = table
        self._store = store
        self._jits = jits
        self._heap: list[tuple[int, int, _Line]] = []  # by time, and then by turn
        self._turns = count()

    @property
    def next_time(self) -> int:
        while self._notes:
            self._schedule(self._notes.popleft())
        return self._heap[0][0] if self._heap else NEVER

    def load_until(self, now: int) -> None:
        if not self._heap or self._heap[0][0] > now:
            return
        tasks, owners = self._tasks, cache(self._number)
        while self._heap and self._heap[0][0] <= now:
            time, turn, line = heapq.heappop(self._heap)
            pid, since, start, end, _, text, latest = line
            process = tasks.processes[tasks.find(pid, pid)]
            if self._jits.start_time(process) > since:  # it runs another program by now
                continue
            there = self._spaces.overlapping(tasks.spaces[process], start, end)
            if len(there) == 1 and self._is_dumped(there[0], line):
                continue
            refs = [self._table.refs[self._spaces.objects[mapping]] for mapping in there]
            has_file = ObjectKind.FILE in [ref.kind for ref in refs]
            if time < latest and (has_file or any(ref.was_loaded for ref in refs)):
                heapq.heappush(self._heap, (latest, turn, line))
                text = b""
            if not has_file:  # V8 lists its binary's code too, for which that file is better
                owner = owners(process, pid, text)
                tasks.spaces[process] = self._spaces.add(
                    tasks.spaces[process], start, end, start, owner
                )

    def _number(self, process: int, pid: int, text: bytes) -> int:
        whole = self._table.refs[self._jits.perf_map(process, pid)]
        layer = NAMELESS + 1 if text else NAMELESS
        return self._table.number(whole._replace(layer=layer, lines=text))

    def _is_dumped(self, mapping: int, line: _Line) -> bool:
        """Whether it has this function from a jitdump, which tells more of it."""
        spaces = self._spaces
        ref = self._table.refs[spaces.objects[mapping]]
        if ref.kind is not ObjectKind.JITDUMP:
            return False
        symbol = self._store.open(ref).symbol_at(spaces.offsets[mapping])
        found = spaces.starts[mapping], spaces.ends[mapping], symbol and symbol.name
        return found == (line.start, line.end, line.name)

    def _schedule(self, note: NewLines) -> None:
        from reperf.objects.perf_map.lines import MapLines
        from reperf.objects.perf_map.reuse import Layers

        self.were_any = True
        lines = MapLines(note.text)
        layers = Layers(lines, note.times)
        lasting = lines.text_without(layers.of_lines)
        texts = {layer: lines.text_of(members) for layer, members in layers.members.items()}
        for number, (start, end) in enumerate(lines.ranges):
            _, earliest, latest = layers.times_of(number)
            text = texts[layers.of_lines[number]] if number in layers.of_lines else lasting
            code = start, min(end, LAST_ADDRESS), lines.name(number)
            line = _Line(note.pid, note.since, *code, text, latest)
            time = min(max(earliest, note.since + 1), NEVER)  # after the fork or exec is replayed
            heapq.heappush(self._heap, (time, next(self._turns), line))
