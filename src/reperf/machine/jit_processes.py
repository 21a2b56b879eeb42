"""The perf map of each process, for as long as it runs one program."""

from collections.abc import Iterator, Sequence, Set
from functools import cache
from typing import TYPE_CHECKING

from reperf.base.ranges import RangeSet
from reperf.machine.code_loads import CodeMapping
from reperf.machine.object_table import ObjectTable
from reperf.machine.wall_clock import WallClock
from reperf.objects.identity import ObjectRef, ProcessLife, perf_map_object
from reperf.objects.jit_files import JitFiles
from reperf.objects.store import ObjectStore

if TYPE_CHECKING:
    from reperf.objects.jitdump import CodeLoad


class JitProcesses:
    def __init__(
        self, table: ObjectTable, clock: WallClock, files: JitFiles, store: ObjectStore
    ) -> None:
        self._store = store
        self._table = table
        self._clock = clock
        self._files = files
        self._starts: dict[int, int] = {}  # the time of each process's fork or exec
        self._maps: dict[int, int] = {}  # the object of each process's perf map
        self._memory: dict[int, RangeSet] = {}  # that is known to be mapped to it, or to layers
        # The files of those that run, each with the time of the last load that was read from it.
        self._running: dict[int, dict[ObjectRef, int]] = {}

    def start(self, process: int, time: int) -> None:
        self._memory.pop(process, None)
        self._maps.pop(process, None)
        self._running.pop(process, None)
        self._starts[process] = time

    def end(self, process: int, time: int) -> None:
        self._starts.pop(process, None)
        self._running.pop(process, None)
        if life := self._table.refs[self._maps.get(process, 0)].life:
            self._files.ended_at[life] = self._clock.latest(time)

    def forget(self, dead: Set[int], mapped: Set[int]) -> None:
        """`dead` are processes, and `mapped` the objects that are still in use."""
        for process in dead:
            self._starts.pop(process, None)
            self._maps.pop(process, None)
            self._memory.pop(process, None)
            self._running.pop(process, None)
        for ref in self._table.forget_jit_code({*mapped, *self._maps.values()}):
            assert ref.life
            self._files.ended_at.pop(ref.life, None)

    def add_memory(self, process: int, start: int, end: int) -> None:
        self._memory.setdefault(process, RangeSet()).add(start, end)

    def has_memory(self, process: int, start: int, end: int) -> bool:
        return process in self._memory and self._memory[process].covers(start, end)

    def lose_memory(self, process: int, start: int, end: int) -> None:
        """A file is mapped there."""
        if process in self._memory and self._memory[process].overlaps(start, end):
            del self._memory[process]

    def start_time(self, process: int) -> int:
        return self._starts.get(process, 0)

    def life(self, process: int, pid: int) -> ProcessLife:
        since = self.start_time(process)
        return ProcessLife(pid, since, self._clock.earliest(since))

    def perf_map(self, process: int, pid: int) -> int:
        """The number of its object."""
        if process not in self._maps:
            self._add_map(process, self.life(process, pid))
        return self._maps[process]

    def has_perf_map(self, process: int) -> bool:
        return process in self._maps

    def loads(self, process: int, pid: int) -> Iterator[tuple[int, CodeMapping]]:
        """The code in its reused memory, each with its time, unless a jitdump tells of it."""
        if self._files.is_timed_by_map(self._table.refs[self.perf_map(process, pid)]):
            yield from self.loads_after((), process, pid)

    def loads_after(
        self, dumped: "Sequence[CodeLoad]", process: int, pid: int
    ) -> Iterator[tuple[int, CodeMapping]]:
        """V8 buffers its dump but not its perf map, so the map may have newer code."""
        if self._files.is_streamed:
            return
        ref = self._table.refs[self.perf_map(process, pid)]
        layers = cache(lambda layer: self._table.number(ref._replace(layer=layer)))
        for time, start, end, layer in self._store.open(ref).map_loads(dumped):
            yield time, CodeMapping(start, end, start, layers(layer))

    def has_whole_map(self, process: int, pid: int) -> bool:
        """In a stream only its notes can tell."""
        ref = self._table.refs[self.perf_map(process, pid)]
        return not self._files.is_streamed and self._store.open(ref).is_whole_map()

    def inherit(self, parent: int, child: int, pid: int) -> int | None:
        """The object of the child's perf map, if the parent has JIT code."""
        if (inherited := self._maps.get(parent)) is None:
            return None
        life = self.life(child, pid)._replace(parent=self._table.refs[inherited].life)
        self._add_map(child, life)
        return self._maps[child]

    def add_dump(self, process: int, dump: ObjectRef, last_time: int) -> None:
        self._running.setdefault(process, {})[dump] = last_time

    def running_files(self) -> Iterator[tuple[ObjectRef, int]]:
        """Those that may still grow, each with the time of the last load that its process has."""
        for files in self._running.values():
            last_time = max(files.values())
            yield from ((ref, last_time) for ref in files)

    def _add_map(self, process: int, life: ProcessLife) -> None:
        ref = perf_map_object(life)
        self._maps[process] = self._table.number(ref)
        self._running.setdefault(process, {})[ref] = 0
