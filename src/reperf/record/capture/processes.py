"""Follows the recorded processes, to keep the files of those that are sampled and of no others."""

import os
import struct
from collections.abc import Callable, Collection

from reperf.kernel.targets import threads_of
from reperf.objects.jit_files import STILL_RUNNING, CapturedFile, MapNote, is_jitdump
from reperf.perfdata.constants import Misc, RecordType
from reperf.record.capture.captures import Captures
from reperf.record.capture.jits import JitCapture
from reperf.record.capture.running_files import Binary
from reperf.record.side_band import Mapping, comm_time, is_executable

_TASK = struct.Struct("=8xiii4xQ")  # of a fork or an exit: process, parent, thread and time
_COMM = struct.Struct("=4xH2xi")
_QUIET_TIME = 1_000_000_000  # nanoseconds, after which a perf map is looked at only once a round


class Process:
    def __init__(self) -> None:
        self.parent: Process | None = None  # for as long as it runs its parent's code
        self.fork_time = self.exec_time = 0
        self.jit_exec_time = 0  # of the last exec by a program that had made code
        self.is_sampled = False
        self.exit_time = STILL_RUNNING
        self.lingers = False  # its first thread has ended, and the others may not have
        self.jit: JitCapture | None = None
        # These wait until it is sampled.
        self.binaries: dict[tuple[str, Binary], Mapping] = {}
        self.jit_files: list[CapturedFile] = []
        self.new_lines: list[MapNote] = []

    def take_new_lines(self) -> list[MapNote]:
        return self.jit.take_new_lines(max(self.fork_time, self.exec_time)) if self.jit else []


class Processes:
    """Each CPU has a ring, so a record may come a round later than one that followed it."""

    def __init__(self, keep_binaries: Callable[[Process], None], captures: Captures) -> None:
        self.streams_lines = False
        self._new_lines: list[MapNote] = []
        self._streaming: set[Process] = set()
        self._keep_binaries = keep_binaries
        self._captures = captures
        self._by_pid: dict[int, Process] = {}
        self._new_programs: list[Process] = []
        self._growing: set[JitCapture] = set()
        self._exits: list[int] = []
        self._earlier_exits: list[int] = []

    def get(self, pid: int) -> Process:
        if pid not in self._by_pid:
            self._by_pid[pid] = Process()
        return self._by_pid[pid]

    def jit_of(self, mapping: Mapping) -> JitCapture:
        """For a mapping that shows that its process makes code."""
        process = self.get(mapping.pid)
        if process.jit is None:
            process.jit = JitCapture(mapping.pid, self._captures, process.jit_exec_time)
        process.jit.note_mapping(mapping)
        if process.is_sampled:
            self._stream(process)
        return process.jit

    def follow(self, kind: int, record: bytes) -> None:
        if kind == RecordType.MMAP2:
            if is_executable(record):
                self.jit_of(Mapping.parse(record))
        elif kind == RecordType.COMM:
            misc, pid = _COMM.unpack_from(record)
            if misc & Misc.COMM_EXEC:
                self._exec(self.get(pid), comm_time(record))
        elif kind in (RecordType.FORK, RecordType.EXIT):
            pid, parent_pid, tid, time = _TASK.unpack_from(record)
            if pid == tid and kind == RecordType.FORK:
                self._fork(parent_pid, pid, time)
            elif pid == tid:
                self._exit(pid, time)

    def end_round(self, sampled_pids: Collection[int]) -> None:
        for pid in sampled_pids:
            process = self.get(pid)
            self._mark_sampled(process)
            if process.jit:
                process.jit.watch_map()
                self._growing.add(process.jit)
        while self._new_programs:
            self._new_programs.pop().parent = None
        for pid in self._earlier_exits:
            if os.path.exists(f"/proc/{pid}"):
                self.get(pid).lingers = True
            elif ended := self._by_pid.pop(pid, None):
                self._end_jit(ended, ended.exit_time)
        self._earlier_exits, self._exits = self._exits, []

    def time_perf_maps(self) -> bool:
        """Looks at those that have grown of late. Returns whether there are any."""
        for jit in self._growing:
            jit.time_map()
        since = max(self._captures.now() - _QUIET_TIME, 0) if self._growing else 0
        self._growing = {jit for jit in self._growing if jit.growth.grew_at > since}
        return bool(self._growing)

    def take_new_lines(self) -> list[MapNote]:
        """Once in each round, after its samples."""
        self._streaming = {process for process in self._streaming if process.jit}
        for process in self._streaming:
            self._new_lines += process.take_new_lines()
        lines, self._new_lines = self._new_lines, []
        return lines

    def jit_files(self) -> list[CapturedFile]:
        """Those of all sampled processes, as they are now."""
        running = [each.jit for each in self._by_pid.values() if each.is_sampled and each.jit]
        return self._captures.with_running(
            file for jit in running for file in jit.finish(STILL_RUNNING)
        )

    def clear(self) -> None:
        """Closes the files that it holds."""
        self._by_pid.clear()
        self._growing.clear()
        self._streaming.clear()

    def _stream(self, process: Process) -> None:
        if self.streams_lines and process.jit:
            self._streaming.add(process)

    def _fork(self, parent_pid: int, pid: int, time: int) -> None:
        if (earlier := self.get(pid)).lingers:
            self._end_jit(self._by_pid.pop(pid), earlier.exit_time)
        child, parent = self.get(pid), self.get(parent_pid)
        if child.exec_time and child not in self._new_programs:
            return
        child.parent, child.fork_time = parent, time
        if child.is_sampled:
            self._mark_sampled(parent)
        if parent.jit and not child.exec_time:
            child.jit = child.jit or JitCapture(pid, self._captures)
            child.jit.first_time = time
            parent.jit.watch_map()  # it may be idle, and its later lines must not date from now
            child.jit.inherited_size = parent.jit.map_size()
            if child.is_sampled:
                self._stream(child)
        self._stream(parent)  # a reader must have its lines by the time that it replays the fork

    def _exec(self, process: Process, time: int) -> None:
        if (jit := process.jit) and jit.first_time <= time:
            process.jit_exec_time = time
            jit.note_exec(time or 1)
            self._end_jit(process, time)
            jit.leave_map()
            for mapping in jit.mappings_after(time):  # they came first, from another ring
                successor = self.jit_of(mapping)
                if is_jitdump(mapping.path):
                    successor.add_dump(mapping)
        process.exec_time = max(process.exec_time, time, 1)  # each CPU has its own ring
        self._new_programs.append(process)

    def _exit(self, pid: int, time: int) -> None:
        self._exits.append(pid)
        process = self.get(pid)
        process.exit_time = time
        if process.jit and len(threads_of(pid)) <= 1:
            self._end_jit(process, time)

    def _end_jit(self, process: Process, until: int) -> None:
        if process.jit:
            if self.streams_lines:
                process.new_lines += process.take_new_lines()
            process.jit_files += process.jit.finish(until)
            if until == process.exit_time != STILL_RUNNING:
                process.jit.leave_map()
            self._growing.discard(process.jit)
            process.jit = None
            if process.is_sampled or process in self._streaming:
                self._keep_new_lines(process)
            if process.is_sampled:
                self._keep_jit_files(process)

    def _keep_jit_files(self, process: Process) -> None:
        self._captures.keep(process.jit_files)
        process.jit_files = []

    def _keep_new_lines(self, process: Process) -> None:
        self._new_lines += process.new_lines
        process.new_lines = []

    def _mark_sampled(self, process: Process | None) -> None:
        while process and not process.is_sampled:
            process.is_sampled = True
            self._keep_binaries(process)
            self._keep_jit_files(process)
            self._keep_new_lines(process)
            self._stream(process)
            process = process.parent
