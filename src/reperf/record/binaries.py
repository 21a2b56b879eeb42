"""Ties a recording to the code that ran: lists each binary, and keeps it for the reader."""

import logging
import os
import time
from collections.abc import Collection, Iterable

from reperf.objects.build_id import BuildId
from reperf.objects.fingerprint import Fingerprint
from reperf.objects.host import loaded_module_id, running_kernel_id
from reperf.objects.jit_files import MEMFD, is_jitdump
from reperf.objects.locate.cache import KERNEL_NAME, VDSO_NAME
from reperf.objects.locate.originals import is_same_inode
from reperf.objects.zip_members import SEPARATOR
from reperf.perfdata.constants import CpuMode, RecordType
from reperf.perfdata.notes import (
    EVERY_PLACE,
    FileNote,
    Place,
    encode_captured,
    encode_map_note,
    encode_streams_maps,
    encode_trailer,
)
from reperf.record.capture.cache_filler import CacheFiller
from reperf.record.capture.captures import Captures
from reperf.record.capture.early_copies import EarlyCopies
from reperf.record.capture.processes import Process, Processes
from reperf.record.capture.repeats import Look, RepeatedMappings
from reperf.record.capture.running_files import Binary, Overwritten, RunningFiles
from reperf.record.existing import KernelCode, read_kallsyms, read_vdso, vdso_name
from reperf.record.options import BuildIdOptions
from reperf.record.side_band import DELETED, ENCODER, Mapping

log = logging.getLogger(__name__)

_KERNEL_PAGES = ("[vsyscall]", "[vectors]", "[sigpage]", "[uprobes]")


class Binaries:
    def __init__(self, options: BuildIdOptions) -> None:
        self._options = options
        self._filler = CacheFiller(options.cache_folder) if options.cache else None
        self._files = RunningFiles()
        self._early_copies = EarlyCopies(self._files)
        self._captures = Captures()
        self._processes = Processes(self._keep_files, self._captures)
        self._table: dict[str, tuple[BuildId, CpuMode]] = {}
        self._announcements: list[bytes] = []
        self._first_ids: dict[str, BuildId | None] = {}  # the table has one id for a path
        self._noted: dict[tuple[str, BuildId | None], Fingerprint | None] = {}
        self._equals: dict[tuple[BuildId | None, Fingerprint], Fingerprint] = {}
        self._repeats = RepeatedMappings()
        self._kept: set[Fingerprint] = set()
        self._escaped: dict[Fingerprint, str] = {}

    def use_clock(self, clock: int | None) -> None:
        """That of the records. With None they cannot be compared with the times of files."""
        self._captures.clock = clock

    def ask_for_compilation_logs(self) -> str | None:
        """Returns the name that JVMs are to give them."""
        from reperf.record.capture.compilation_log import CompilationLogs

        try:
            self._captures.compilation_logs = CompilationLogs()
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}"
            log.warning("%s; code that a JVM frees will have no name, or a wrong one", cause)
            return None
        return self._captures.compilation_logs.pattern

    def note_asked_jvms(self, pids: Iterable[int]) -> None:
        """They have just written their perf maps, and will overwrite them."""
        self._captures.asked_jvms.update(pids)

    def time_perf_maps(self) -> bool:
        """Returns whether one is growing, so that this should be called again soon."""
        return self._processes.time_perf_maps()

    def stream_perf_maps(self) -> bytes:
        """From now on `take_new_lines` gives what they gain. Returns the record that says so."""
        self._processes.streams_lines = True
        return encode_streams_maps(ENCODER)

    def take_new_lines(self) -> list[bytes]:
        taken = self._processes.take_new_lines()
        return [record for note in taken for record in encode_map_note(ENCODER, note)]

    def describe(self, mapping: Mapping) -> Mapping:
        """The mapping as the recording should hold it. Its file is cached once it is sampled."""
        return self._look_at(mapping)[0]

    def describe_record(self, record: bytes) -> bytes:
        """The same, for one of the kernel's MMAP2 records."""
        now = self._captures.now()
        if look := self._repeats.recall(record, now):
            if look.binary and look.binary.fingerprint not in self._kept:
                self._keep_once_sampled(look.path, look.binary, Mapping.parse(record))
            return look.described
        mapping, notes = Mapping.parse(record), len(self._announcements)
        described, binary = self._look_at(mapping)
        result = record if described is mapping else described.pack()
        # After a note, the next such mapping may need its own.
        if mapping.path.startswith("/") and len(self._announcements) == notes:
            code = binary if self._filler and mapping.executable else None
            self._repeats.add(record, now, Look(result, described.path, code), binary)
        return result

    def follow(self, kind: int, record: bytes) -> None:
        """Takes any record of the side band that is not given to `describe`."""
        self._processes.follow(kind, record)

    def notice_processes(self, pids: Collection[int]) -> None:
        """Ends a round, in which these were sampled."""
        self._processes.end_round(pids)

    def kallsyms(self) -> bytes:
        """Raises ReperfError if the kernel hides its addresses."""
        if self._filler and (build_id := running_kernel_id()):
            return self._filler.kallsyms(build_id, read_kallsyms)
        return read_kallsyms()

    def add_kernel(self, code: list[KernelCode]) -> None:
        if build_id := running_kernel_id():
            self._list(KERNEL_NAME, build_id, CpuMode.KERNEL)
        for module in code[1:]:
            if build_id := loaded_module_id(module.name.strip("[]")):
                self._list(module.name, build_id, CpuMode.KERNEL)

    def take_announcements(self) -> bytes:
        """The new notes, and BUILD_ID records: a pipe, or a killed recorder, has no table."""
        records = b"".join(self._announcements)
        self._announcements.clear()
        return records

    def table(self) -> bytes:
        """The BUILD_ID feature."""
        return b"".join(ENCODER.build_id(path, *entry) for path, entry in self._table.items())

    def last_records(self) -> list[bytes]:
        """The JIT files of the sampled processes."""
        files = self._processes.jit_files()
        records = [record for file in files for record in encode_captured(ENCODER, file)]
        return [*records, encode_trailer(ENCODER, sum(map(len, records)))] if records else []

    def forget_jit_files(self, ended_before: int, needed: Collection[int]) -> None:
        self._captures.forget(ended_before, needed)

    def wait_for_cache(self) -> None:
        if self._filler:
            self._filler.wait()

    def close(self) -> None:
        """Waits until the cache has everything."""
        if self._filler:
            self._filler.close()
        self._files.close()
        self._processes.clear()
        if self._captures.compilation_logs:
            self._captures.compilation_logs.close()
        if self._escaped:
            log.warning(
                "%d binaries, such as %s, were unreadable or gone before they could be cached; "
                "add them with 'reperf buildid-cache -a'",
                len(self._escaped),
                next(iter(self._escaped.values())),
            )

    def _look_at(self, mapping: Mapping) -> tuple[Mapping, Binary | None]:
        if mapping.path == VDSO_NAME:
            self._add_vdso(mapping)
        elif is_jitdump(mapping.path):
            self._processes.jit_of(mapping).add_dump(mapping)
        elif mapping.path not in _KERNEL_PAGES and (mapping.executable or mapping.build_id):
            try:
                binary = self._files.identify(mapping, self._wall_time(mapping))
            except Overwritten:
                return mapping._replace(path=mapping.path + DELETED, build_id=None), None
            if binary:
                return self._identified(mapping, binary)
            return self._unidentified(mapping), None
        return mapping, None

    def _identified(self, mapping: Mapping, binary: Binary) -> tuple[Mapping, Binary]:
        original, is_in_place = mapping, _leads_to(mapping.path, binary)
        if member := binary.member:
            path = mapping.path.removesuffix(DELETED) + SEPARATOR + member.name
            mapping = mapping._replace(path=path, offset=mapping.offset - member.start)
        # Equal files, as in the containers of one image, are one object to the reader.
        content = binary.build_id, binary.fingerprint._replace(key=0)
        fingerprint = self._equals.setdefault(content, binary.fingerprint)
        if binary.build_id:
            mapping = self._with_build_id(mapping, binary.build_id, binary)
        elif not is_in_place or mapping.path in self._table:
            mapping = mapping._replace(path=self._path_of_copy(mapping.path, fingerprint))
        else:
            self._first_ids.setdefault(mapping.path, None)
        # A file that is in place now may be replaced before its first sample is unwound.
        self._note(mapping, fingerprint, self._files.route_to(binary))
        binary = binary._replace(fingerprint=fingerprint)
        if mapping.executable and self._filler and fingerprint not in self._kept:
            self._keep_once_sampled(mapping.path, binary, original)
        return mapping, binary

    def _keep_once_sampled(self, path: str, binary: Binary, mapping: Mapping) -> None:
        process = self._processes.get(mapping.pid)
        process.binaries[path, binary] = mapping
        if process.is_sampled:
            self._keep_files(process)
        else:
            self._early_copies.add(binary, mapping)

    def _unidentified(self, mapping: Mapping) -> Mapping:
        if mapping.build_id:
            mapping = self._with_build_id(mapping, mapping.build_id, None)
        elif mapping.is_shared or mapping.path.startswith(MEMFD) or not mapping.is_file:
            self._processes.jit_of(mapping)
        elif _leads_elsewhere(mapping):
            return mapping._replace(path=mapping.path + DELETED)
        if mapping.is_file:
            self._note(mapping, None, "")
        return mapping

    def _with_build_id(self, mapping: Mapping, build_id: BuildId, file: Binary | None) -> Mapping:
        """The first id of a path goes into the table, and any other into its mappings."""
        is_first = self._first_ids.setdefault(mapping.path, build_id) == build_id
        if is_first and mapping.executable:
            self._list(mapping.path, build_id, CpuMode.USER)
        if self._options.in_mappings or not is_first:
            return mapping._replace(build_id=build_id)
        if mapping.build_id:  # we asked the kernel for it, but the user did not
            device, inode = (file.device, file.inode) if file else (0, 0)
            return mapping._replace(build_id=None, device=device, inode=inode)
        return mapping

    def _path_of_copy(self, path: str, fingerprint: Fingerprint) -> str:
        """perf finds a file without a build id by its path, which must lead to it or to nothing."""
        path = path.removesuffix(DELETED)
        return self._filler.path_of_copy(path, fingerprint) if self._filler else path + DELETED

    def _note(self, mapping: Mapping, fingerprint: Fingerprint | None, route: str) -> None:
        """The first file of a path stands for all its mappings. Each other mapping has a note."""
        key, place = (mapping.path, mapping.build_id), EVERY_PLACE
        if key not in self._noted:
            self._noted[key] = fingerprint
        elif self._noted[key] == fingerprint:
            return
        else:
            place = Place(mapping.pid, mapping.time, mapping.start)
        if fingerprint or place != EVERY_PLACE:
            self._announcements.append(FileNote(*key, fingerprint, route, place).encode(ENCODER))

    def _wall_time(self, mapping: Mapping) -> int | None:
        clock = self._captures.clock
        if clock is None or not mapping.time:
            return None
        return mapping.time - time.clock_gettime_ns(clock) + time.time_ns()

    def _keep_files(self, process: Process) -> None:
        while process.binaries and self._filler:
            (path, binary), mapping = process.binaries.popitem()
            if binary.fingerprint in self._kept:
                continue
            if content := self._early_copies.take(binary.fingerprint):
                self._filler.add_content(content, binary, path)
            elif file := self._files.open(binary, mapping):
                self._filler.add_binary(file, binary, path)
            else:
                self._escaped[binary.fingerprint] = path
                continue
            self._kept.add(binary.fingerprint)
            self._escaped.pop(binary.fingerprint, None)

    def _list(self, path: str, build_id: BuildId, mode: CpuMode) -> None:
        if path not in self._table:
            self._table[path] = build_id, mode
            self._announcements.append(ENCODER.build_id(path, build_id, mode, RecordType.BUILD_ID))

    def _add_vdso(self, mapping: Mapping) -> None:
        name = vdso_name(mapping)
        if name not in self._table and (image := read_vdso(mapping)) and image.build_id:
            self._list(name, image.build_id, CpuMode.USER)
            if self._filler:
                self._filler.add_image(image, name)


def _leads_to(path: str, binary: Binary) -> bool:
    """Whether a reader who follows the path finds the file that ran."""
    try:
        status = os.stat(path)
    except OSError:
        return False
    return (status.st_dev, status.st_ino) == (binary.device, binary.inode)


def _leads_elsewhere(mapping: Mapping) -> bool:
    try:
        return bool(mapping.inode) and not is_same_inode(mapping.inode, os.stat(mapping.path))
    except OSError:
        return False
