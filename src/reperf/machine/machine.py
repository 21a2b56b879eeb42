"""Replays a recording's mappings, forks and renames, to know what each address was when."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Set
from posixpath import basename

from reperf.machine.code_loads import LAST_ADDRESS, CodeLoads, CodeMapping
from reperf.machine.jit_processes import JitProcesses
from reperf.machine.kernel_mappings import KernelMappings
from reperf.machine.known_mappings import PROT_CODE, KnownMappings
from reperf.machine.lost_mappings import MappingActivity
from reperf.machine.mapped_files import MappedFiles, Placement
from reperf.machine.naming import is_anonymous, may_hold_jit_code, user_object
from reperf.machine.object_table import ObjectTable
from reperf.machine.remapped_code import RemappedCode
from reperf.machine.spaces import AddressSpaces
from reperf.machine.sparing import add_sparing
from reperf.machine.streamed_lines import StreamedLines
from reperf.machine.tasks import TaskTable
from reperf.machine.wall_clock import WallClock
from reperf.objects.code import CodeObject
from reperf.objects.dependencies import Dependencies
from reperf.objects.identity import ObjectKind, ObjectRef, RecordedHost
from reperf.objects.locate.cache import KERNEL_NAME
from reperf.objects.store import ObjectStore, SymbolOptions
from reperf.perfdata.constants import GUEST_MODES, CpuMode, Feature, Misc, RecordType
from reperf.perfdata.metadata import Metadata
from reperf.perfdata.records import PROT_WRITE, Comm, KernelSymbol, Mmap, Record, Task

log = logging.getLogger(__name__)

MACHINE_RECORDS = frozenset(
    RecordType[name] for name in ("MMAP", "MMAP2", "COMM", "FORK", "EXIT", "KSYMBOL")
)
# Looking a member of an enum up takes longer than most of what a record needs.
_MODE_MASK, _EXEC, _FORK = Misc.CPU_MODE_MASK, Misc.COMM_EXEC, RecordType.FORK


class Machine:
    def __init__(self, metadata: Metadata, symbols: SymbolOptions) -> None:
        self.spaces = AddressSpaces()
        self.tasks = TaskTable()
        self._table = ObjectTable(metadata)
        self.objects = self._table.refs
        self.kernel = KernelMappings(self.spaces, self._table)
        # Programs map data all the time, and each change of space empties the workers' caches.
        self.maps_data = False
        self._metadata = metadata
        self._clock = WallClock(metadata)
        self._other_threads: Counter[int] = Counter()  # how many live in each process
        self._code_loads = CodeLoads(metadata)
        self.store = ObjectStore(symbols, self.host, metadata.notes.jit_files)
        self._files = MappedFiles(metadata, self._table, self.store, self._clock, self.tasks.exited)
        self.misfits = self._files.misfits
        self._jits = JitProcesses(self._table, self._clock, metadata.notes.jit_files, self.store)
        self._streamed = StreamedLines(
            metadata.notes.jit_files, self.tasks, self.spaces, self._table, self.store, self._jits
        )
        self._code_files: set[int] = set()  # the objects of files that were mapped executable
        self._dependencies = Dependencies()
        self._remapped = RemappedCode(self.code, self._file_pieces, self._loaded_at_start)
        self._activity = MappingActivity()
        self.known_mappings = KnownMappings(
            self.tasks, self.spaces, self._activity, self._table, metadata.notes
        )
        self._is_described_last = metadata.is_described_last
        self._last_mappings: dict[int, list[Mmap]] = {}
        self._has_withheld_names = False
        arch = self.host.arch
        self._is_64_bit = "64" in arch or arch == "s390x"

    @property
    def host(self) -> RecordedHost:
        build_id = self._metadata.build_ids.get(KERNEL_NAME)
        listed = (
            ObjectRef(ObjectKind.KERNEL, KERNEL_NAME, KERNEL_NAME, build_id) if build_id else None
        )
        return RecordedHost(
            self._metadata.text(Feature.HOSTNAME),
            self._metadata.text(Feature.OSRELEASE),
            self._metadata.text(Feature.ARCH),
            self.objects[self.kernel.text] if self.kernel.text else listed,
            self._clock.end if self._clock.end < math.inf else None,
        )

    @property
    def next_code_load(self) -> int:
        return min(self._code_loads.next_time, self._streamed.next_time)

    def share(self, settle: Callable[[], None]) -> None:
        """Lets other threads read frozen spaces and their objects while records are applied.

        `settle` returns once they have stopped.
        """
        self.spaces.before_growing = self._table.before_change = settle

    def code(self, number: int) -> CodeObject:
        return self.store.open(self.objects[number])

    def kernel_symbol(self, address: int) -> tuple[str, int] | None:
        """The function at a kernel address, and how far into it that is."""
        mapping = self.spaces.find(self.kernel.space, address % 2**64)
        offset = self.spaces.offset_of(mapping, address % 2**64)
        symbol = self.code(self.spaces.objects[mapping]).symbol_at(offset)
        return (symbol.name, offset - symbol.offset) if symbol else None

    def apply(self, record: Record) -> None:
        kind, misc, sample_id, body, _ = record
        time, mode = sample_id.time, misc & _MODE_MASK
        if mode in GUEST_MODES:
            return
        if isinstance(body, Task):
            if kind == _FORK:
                self._fork(body, time, was_running=bool(misc & _EXEC))
            else:
                self._exit(body, time)
        elif isinstance(body, Comm):
            self._rename(body, time, is_exec=bool(misc & _EXEC))
        elif isinstance(body, Mmap) and mode == CpuMode.KERNEL:
            self._map_kernel(body)
        elif isinstance(body, Mmap):
            placement = self._map(body, time)
            if placement and placement.is_lasting and kind == RecordType.MMAP2 and time:
                self.known_mappings.remember(record, body, placement)
            if not time and self._is_described_last:
                self._last_mappings.setdefault(body.pid, []).append(body)
        elif isinstance(body, KernelSymbol):
            self.kernel.add_generated(body)

    def load_code_until(self, now: int) -> None:
        for time, process, mapping in self._code_loads.take_until(now):
            self._streamed.load_until(time - 1)
            life = self.objects[mapping.owner].life
            if not life or life.since >= self._jits.start_time(process):  # else it has called exec
                self._put(process, mapping)
        self._streamed.load_until(now)

    def look_at_jit_files(self) -> None:
        """For a live stream, once more samples have come. They may lie in newer code."""
        self._streamed.look_at_files()

    def learn_build_ids(self) -> None:
        """A pipe may give a file's id after its mapping, though before any sample in it."""
        if self._table.learn_build_ids():
            self.store.learn_host(self.host)

    def forget(self, dead: Set[int]) -> None:
        """Drops what these tasks leave behind, once their address spaces are gone."""
        for task in dead:
            self._other_threads.pop(task, None)
            self._remapped.forget(task)
            self._activity.forget(task)
        self._files.forget(dead)
        self.known_mappings.forget()
        self._code_loads.forget(dead)
        mapped = {*self.spaces.objects, *self._code_loads.objects}
        self._jits.forget(dead, mapped)
        refs = (self.objects[number] for number in mapped)
        # A perf map is read afresh, since it may have grown.
        self.store.keep_only(ref for ref in refs if ref.kind is not ObjectKind.ANONYMOUS)

    def doubt_mappings(self, lost: Record) -> None:
        """After a LOST record, unmaps the libraries whose place another may have taken unseen."""
        tasks = self.tasks
        if lost.misc & Misc.LOST_SIDE_BAND:
            processes = set(tasks.processes) - tasks.exited
        elif self._metadata.shares_rings:
            processes = self._activity.in_doubt(lost.sample_id.time)
        else:
            return
        for process in processes:
            pieces = self._file_pieces(process, 0, LAST_ADDRESS)
            staying = self._loaded_at_start({piece.owner for piece in pieces})
            for start, end, _, owner in pieces:
                if owner not in staying and self.code(owner).binary():
                    self._put(process, CodeMapping(start, end, start, 0))
                    self._warn_of_lost_mappings(self.objects[owner])

    def _warn_of_lost_mappings(self, ref: ObjectRef) -> None:
        if not self._has_withheld_names:
            self._has_withheld_names = True
            log.warning(
                "records of mappings were lost, and another library may have taken the place of "
                "%s: such code shows as addresses from then on; record with a larger -m",
                ref.name,
            )

    def _loaded_at_start(self, owners: set[int]) -> set[int]:
        return self._dependencies.loaded_at_start({owner: self.code(owner) for owner in owners})

    def _rename(self, comm: Comm, time: int, is_exec: bool) -> None:
        tasks = self.tasks
        task = tasks.find(comm.pid, comm.tid)
        if is_exec and self._other_threads.pop(task, 0) > 0:
            tasks.exited.discard(task)  # the thread that execs ends the first, and takes its id
        if task in tasks.exited:  # its id is in use again, and we missed the fork
            task = tasks.create(comm.pid, comm.tid)
        is_fork_lost = not tasks.has_name(task)
        tasks.rename(task, comm.name)
        if is_exec:
            process = tasks.processes[task]
            # A command's own start has no old mappings either, but its loader must keep its names.
            if tasks.spaces[process] or is_fork_lost:
                tasks.begin_exec(process, time)
            else:
                tasks.end_exec(process)
            self._end_program(process, time)
            self._jits.start(process, time)
            self._map_as_at_the_end(comm.pid)

    def _map_as_at_the_end(self, pid: int) -> None:
        """A fork or exec may outlast, in its ring, the mappings that followed it in another."""
        for mapping in self._last_mappings.get(pid, ()):
            self._map(mapping, 0)

    def _exit(self, ended: Task, time: int) -> None:
        task = self.tasks.find(ended.pid, ended.tid)
        process = self.tasks.processes[task]
        self.tasks.exited.add(task)
        if ended.pid != ended.tid:
            self._other_threads[process] -= 1
        if process in self.tasks.exited and self._other_threads[process] <= 0:
            self._end_program(process, time)

    def _end_program(self, process: int, time: int) -> None:
        self._jits.end(process, time)
        self._remapped.forget(process)
        self._activity.forget(process)

    def _fork(self, fork: Task, time: int, was_running: bool) -> None:
        tasks = self.tasks
        parent = tasks.find(fork.parent_pid, fork.parent_tid)
        child = tasks.create(fork.pid, fork.tid)
        if tasks.has_name(parent):
            tasks.rename(child, tasks.names[parent])
        if fork.pid != fork.tid:
            self._other_threads[tasks.processes[child]] += 1
        # The mappings of a process that was there before the recording are about to be listed.
        if fork.pid == fork.tid != fork.parent_pid and not was_running:
            self.spaces.freeze()
            tasks.spaces[child] = tasks.spaces[tasks.processes[parent]]
            self._jits.start(child, time)
            if own_map := self._jits.inherit(tasks.processes[parent], child, fork.pid):
                for piece in self._pieces(child, 0, LAST_ADDRESS):
                    ref = self.objects[piece.owner]
                    if ref.kind is ObjectKind.ANONYMOUS and not ref.was_loaded:
                        self._put(child, piece._replace(owner=own_map))
                self._code_loads.add(child, self._jits.loads(child, fork.pid))
            self._map_as_at_the_end(fork.pid)

    def _map(self, mapping: Mmap, time: int) -> Placement | None:
        """Returns where the code of a file, or of the vdso, went."""
        process = self.tasks.processes[self.tasks.find(mapping.pid, mapping.tid)]
        is_code = bool(mapping.protection & PROT_CODE)
        is_memory = is_anonymous(mapping) or (
            is_code and may_hold_jit_code(mapping) and not self._files.is_binary(mapping, time)
        )
        self._activity.add(process, time, is_code and not is_memory)
        start, end = mapping.start, min(mapping.start + mapping.size, LAST_ADDRESS)
        if not is_memory:
            self._jits.lose_memory(process, start, end)
        elif self._jits.has_memory(process, start, end):
            return None  # an old V8 flips its pages' protection, each time over thousands of lines
        elif is_code and self._streamed.were_any and not self.maps_data:
            self._jits.add_memory(process, start, end)
        covered = self.spaces.overlapping(self.tasks.spaces[process], start, end)
        if not (is_code or covered or self.maps_data):
            return None
        if covered and (is_memory or may_hold_jit_code(mapping)):
            self._remapped.displace(process, start, end)
        if is_memory:
            self._map_memory(process, mapping, end, is_code)
            return None
        ref, offset = user_object(mapping, self._is_64_bit)
        if ref.kind is ObjectKind.JITDUMP:
            self._map_dump(process, mapping.pid, ref, time)
            return None
        if ref.kind is ObjectKind.FILE:
            placement = self._files.place(ref, mapping, time, process)
            if is_code:
                self._code_files.add(placement.number)
            if covered and self._takes_a_place(placement.number, covered):
                self._activity.add_swap(process)
        else:
            placement = Placement(self._table.number(ref), offset, is_lasting=True)
        self._put(process, CodeMapping(start, end, placement.offset, placement.number))
        return placement if is_code else None

    def _map_kernel(self, mapping: Mmap) -> None:
        text = self.kernel.text
        self.kernel.add(mapping)
        if self.kernel.text != text:
            self.store.learn_host(self.host)

    def _map_dump(self, process: int, pid: int, ref: ObjectRef, time: int) -> None:
        number = self._table.number(ref._replace(life=self._jits.life(process, pid)))
        if (dump := self.code(number).jitdump()) is None or self._code_loads.has(process, number):
            return
        later = self._jits.loads_after(dump.loads, process, pid)
        last_time = self._code_loads.schedule(process, number, dump, later)
        self._jits.add_dump(process, self.objects[number], last_time)
        if last_time:
            self._streamed.end_dump(pid, time, last_time)
        if dump.may_be_outdated() and not self._jits.has_whole_map(process, pid):
            # V8 lists its binary's code too, which stays.
            made = [each for each in dump.ranges() if not self._file_pieces(process, *each)]
            self._streamed.doubt(self._jits.life(process, pid), last_time, made)

    def _takes_a_place(self, number: int, covered: list[int]) -> bool:
        owners = {self.spaces.objects[mapping] for mapping in covered} & self._code_files
        return any(self.objects[owner].path != self.objects[number].path for owner in owners)

    def _map_memory(self, process: int, mapping: Mmap, end: int, is_code: bool) -> None:
        start, path = mapping.start, mapping.path
        if is_code:
            if not self._jits.has_perf_map(process):
                self._code_loads.add(process, self._jits.loads(process, mapping.pid))
            number = self._jits.perf_map(process, mapping.pid)
        else:
            number = self._table.number(ObjectRef(ObjectKind.UNKNOWN, path, basename(path)))
        # A JIT may switch its pages between writable and executable, with code in them.
        has_loads = self._code_loads.were_any or self._streamed.were_any
        memory = CodeMapping(start, end, start, number)
        if has_loads and (is_code or not self.maps_data):
            space = self.tasks.spaces[process]
            self.tasks.spaces[process] = add_sparing(self.spaces, space, memory, self._was_loaded)
        else:
            self._put(process, memory)
        if is_code:
            is_writable = bool(mapping.protection & PROT_WRITE)
            for piece in self._remapped.within(process, start, end, is_writable):
                self._put(process, piece)

    def _was_loaded(self, number: int) -> bool:
        return self.objects[number].was_loaded

    def _put(self, process: int, piece: CodeMapping) -> None:
        self.tasks.spaces[process] = self.spaces.add(self.tasks.spaces[process], *piece)

    def _pieces(self, process: int, start: int, end: int) -> list[CodeMapping]:
        """What a process has mapped in a range."""
        return [
            self._piece(mapping).cut_to(start, end)
            for mapping in self.spaces.overlapping(self.tasks.spaces[process], start, end)
        ]

    def _file_pieces(self, process: int, start: int, end: int) -> list[CodeMapping]:
        """The same, of files with code."""
        return [
            self._piece(mapping).cut_to(start, end)
            for mapping in self.spaces.overlapping(self.tasks.spaces[process], start, end)
            if self.spaces.objects[mapping] in self._code_files
        ]

    def _piece(self, mapping: int) -> CodeMapping:
        spaces = self.spaces
        start, end = spaces.starts[mapping], spaces.ends[mapping]
        return CodeMapping(start, end, spaces.offsets[mapping], spaces.objects[mapping])
