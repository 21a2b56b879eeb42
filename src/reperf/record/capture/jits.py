"""Takes the perf map and the jitdump files of a process into the recording."""

import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from reperf.objects.file_marks import FileMark, mark_at
from reperf.objects.host import FILE_TIME_STEP, own_pid, process_start
from reperf.objects.identity import perf_map_path
from reperf.objects.jit_files import (
    NOT_KNOWN,
    CapturedFile,
    LoadTimes,
    MapNote,
    NewLines,
    TickScale,
    WithheldMap,
    is_jitdump,
    times_file,
)
from reperf.objects.locate.originals import is_same_inode
from reperf.objects.locate.search_paths import inside
from reperf.record.capture.attached_jvm import AttachedJvm
from reperf.record.capture.captures import MAP_FOLDER, Captures
from reperf.record.capture.descriptors import Descriptor, open_file
from reperf.record.capture.map_history import MapGrowth, with_logged_code
from reperf.record.capture.map_tail import MapTail
from reperf.record.capture.running_files import routes_to
from reperf.record.side_band import Mapping

if TYPE_CHECKING:
    from reperf.record.capture.compilation_log import CompilationLog

_DUMP_FLAGS_AT = 32  # its lowest bit says that times count ticks


class JitCapture:
    """Of one process. It holds the process's own /tmp open, which may be a container's."""

    def __init__(self, pid: int, captures: Captures, since: int = 0) -> None:
        """`since` is the time at which an earlier JIT in this process called exec."""
        self.first_time = NOT_KNOWN  # at which it had code
        self.inherited_size = 0
        self._exec_time = 0  # that ended its program
        self._last_mappings: dict[str, Mapping] = {}  # of each jitdump, and of any other code
        self._pid = pid
        self._captures = captures
        self._started_at = captures.wall_time(since) or process_start(pid) or captures.started_at
        self._own_pid = own_pid(pid)
        self._map_name = os.path.basename(perf_map_path(self._own_pid))
        self._folder = self._open_folder()
        self._map: Descriptor | None = None
        self.growth = MapGrowth()
        self._seen = FileMark()
        self._tail: MapTail | None = None
        self._log: CompilationLog | None = None
        self._is_withheld = False
        self._clock_lead = captures.now() - time.time_ns()
        self._attached_jvm: AttachedJvm | None = None
        self._dumps: dict[str, tuple[Descriptor, tuple[int, int]]] = {}
        self._is_new = self._started_at >= captures.started_at - FILE_TIME_STEP
        file = self._open_map()
        size = os.fstat(file.number).st_size if file else 0  # first, since it may grow meanwhile
        if file and not self._is_own(file):
            captures.note_leftover(file, size)
            self._is_new = True
        elif file and pid in captures.asked_jvms:
            captures.asked_jvms.remove(pid)
            if self._folder and (text := captures.read(file, 0, perf_map_path(pid))):
                self._attached_jvm = AttachedJvm(self._own_pid, self._folder, text)
        elif file:
            self._see_growth(file)
        self._read_log()  # at once, since others may be able to read it until then

    def note_mapping(self, mapping: Mapping) -> None:
        self.first_time = min(self.first_time, mapping.time)
        key = mapping.path if is_jitdump(mapping.path) else ""
        if mapping.time >= self._last_mappings.get(key, mapping).time:
            self._last_mappings[key] = mapping

    def mappings_after(self, moment: int) -> list[Mapping]:
        return [mapping for mapping in self._last_mappings.values() if mapping.time > moment]

    def note_exec(self, moment: int) -> None:
        """We learn of it late, and may have taken the next program's log by then."""
        self._exec_time = moment
        logs, exec_at = self._captures.compilation_logs, self._captures.wall_time(moment)
        if logs and self._log and not 0 < self._log.started_at < exec_at * 1e9:
            logs.give_back(self._own_pid, self._log)
            self._log = None

    def watch_map(self) -> None:
        """Holds the map open, in case its JIT removes it on exit."""
        if self._map is None:
            before = self._captures.now()
            if (file := self._open_map()) and self._is_own(file):
                self._map = file
            elif not self.growth.grew_at:
                self.growth.see(0, before, before)
        self.time_map()
        self._read_log()

    def time_map(self) -> None:
        if self._map:
            self._see_growth(self._map)

    def take_new_lines(self, since: int) -> list[MapNote]:
        """What it has come to list since the last call. `since` is its fork or exec."""
        self.watch_map()
        # A JVM buffers its log, and its first map holds only where its last agrees.
        if self._log or self._attached_jvm:
            was_withheld, self._is_withheld = self._is_withheld, True
            return [] if was_withheld else [WithheldMap(self._pid)]
        if not self._map:
            return []
        if self._tail is None:
            start = self._captures.leftover_size(self._map) if self._is_new else 0
            self._tail = MapTail(self._pid, start)
        notes = list(self._tail.take(self._map.number, self.growth, since))
        if self._may_be_next_programs(self._map):
            return [*(each for each in notes if type(each) is not NewLines), WithheldMap(self._pid)]
        return notes

    def map_size(self) -> int:
        """Of its own part."""
        file, start = self._own_map()
        return os.fstat(file.number).st_size - start if file else 0

    def add_dump(self, mapping: Mapping) -> None:
        for route in routes_to(mapping) if mapping.path not in self._dumps else ():
            file = open_file(route)
            if file and is_same_inode(mapping.inode, os.fstat(file.number)):
                flags = int.from_bytes(os.pread(file.number, 8, _DUMP_FLAGS_AT), sys.byteorder)
                reading = self._captures.tick_reading() if flags & 1 else (0, 0)
                self._dumps[mapping.path] = file, reading
                return

    def finish(self, until: int) -> list[CapturedFile]:
        """Reads the files as they are now."""
        captures, files = self._captures, self._map_files(until)
        if self._log and self._folder:
            self._log.remove_temporary_files(self._folder.number)
        for path, (dump, reading) in self._dumps.items():
            ticks = TickScale(*reading, *captures.tick_reading()) if reading[0] else TickScale()
            if data := captures.read(dump, 0, path):
                files.append(CapturedFile(self._pid, path, until, [data], ticks=ticks))
        return files

    def leave_map(self) -> None:
        """Its program has ended, and the next with its id may append to the map."""
        if (file := self._open_map()) is None:
            return
        if not self._exec_time:
            self._captures.note_leftover(file)
        elif self._captures.clock is not None and (size := self.growth.size_by(self._exec_time)):
            self._captures.note_leftover(file, size)  # the next may have appended already

    def _map_files(self, until: int) -> list[CapturedFile]:
        path = perf_map_path(self._pid)
        file, start = self._own_map()
        if file:
            self._see_growth(file)
        text = self._captures.read(file, start, path) if file else b""
        if text is None:
            return []
        if file and self._may_be_next_programs(file):
            text = b""
        self._read_log()
        times: list[LoadTimes] = []
        if self._log:
            text, times = with_logged_code(text, self._log.methods, self._clock_lead)
        elif self._attached_jvm:
            text = self._attached_jvm.lasting_lines(text)
        else:
            now = self._captures.now()
            self.growth.see(start + len(text), now, now)
            times = self.growth.times(text, start)
        copy = CapturedFile(self._pid, path, until, [text] if text else [], self.inherited_size)
        return [copy, times_file(copy, times)] if text and times else [copy]

    def _may_be_next_programs(self, file: Descriptor) -> bool:
        """Whether all that was just read may date from after the exec, of which we learn late."""
        if not self._exec_time:
            return False
        self._see_growth(file)
        return not self.growth.size_by(self._exec_time)

    def _read_log(self) -> None:
        logs = self._captures.compilation_logs
        if logs and self._log is None and not self._exec_time:
            self._log = logs.take(self._own_pid, self._folder.number if self._folder else None)
        if self._log:
            self._log.catch_up()

    def _see_growth(self, file: Descriptor) -> None:
        before, status, after = self._captures.now(), os.fstat(file.number), self._captures.now()
        age = time.time() - status.st_mtime - FILE_TIME_STEP
        is_precise = status.st_mtime_ns % 10**9 != 0  # some file systems keep only seconds
        written_by = self._captures.now() - int(age * 1e9) if is_precise else after
        if not self._seen.is_in(file.number):
            self.growth.begin_anew()
        self._seen = mark_at(file.number, status.st_size)
        self.growth.see(status.st_size, before, after, written_by)

    def _open_folder(self) -> Descriptor | None:
        root = f"/proc/{self._pid}/root"
        # Most likely a process that is already gone shared our own.
        folder = inside(root, MAP_FOLDER) if os.path.exists(root) else MAP_FOLDER
        with suppress(OSError):
            return Descriptor(folder, os.O_PATH | os.O_DIRECTORY) if folder else None
        return None

    def _open_map(self) -> Descriptor | None:
        """Never through a link: root must not copy a file that the process could not read."""
        return open_file(self._map_name, self._folder, os.O_NOFOLLOW) if self._folder else None

    def _own_map(self) -> tuple[Descriptor | None, int]:
        """The file, and where this process's lines start in it."""
        file = self._open_map() or self._map
        if file is None or not self._is_own(file):
            return None, 0
        return file, self._captures.leftover_size(file) if self._is_new else 0

    def _is_own(self, file: Descriptor) -> bool:
        return os.fstat(file.number).st_mtime >= self._started_at - FILE_TIME_STEP
