"""Finds the build ids that a recording lacks, in the files that it names."""

import logging
import struct

from reperf.objects import host
from reperf.objects.build_id import RECORDED_SIZE, BuildId
from reperf.objects.identity import KINDS_WITH_IDS, MappedFile, ObjectKind, ObjectRef
from reperf.objects.locate.cache import KERNEL_NAME
from reperf.perfdata.constants import AttrFlag, CpuMode, Misc, RecordType
from reperf.perfdata.features import BuildIdEntry
from reperf.perfdata.records import Mmap, Record
from reperf.profile.sinks.batch import SampleBatch
from reperf.session.session import Session

log = logging.getLogger(__name__)

_MISC_AT, _INODE_AT = 4, 40  # in an MMAP2 record, whose build id takes the place of its inode


class BuildIdFinder:
    """An id vouches for a file ever after, so none is taken from a file that has been replaced."""

    def __init__(self, session: Session, every_object: bool) -> None:
        self._session = session
        # A deferred chain is a record of its own, whose addresses are not followed here.
        defers = any(AttrFlag.DEFER_CALLCHAIN in event.attr.flags for event in session.events)
        self._every_object = every_object or defers
        self._frames_seen = 0
        self._objects_seen: set[int] = set()
        self._unknown: list[str] = []
        self._files: dict[tuple[str, int], dict[int, int]] = {}  # by path and inode, and generation
        self._listed: set[str] = set()
        # Paths that also stood for a file which is gone. An id in the header would go for it too.
        self._unsettled: set[str] = set()

    def entries(self, batch: SampleBatch) -> list[BuildIdEntry]:
        """For the objects that this batch is the first to reach."""
        session = self._session
        reached = (
            set(range(len(session.objects)))
            if self._every_object
            else session.frames.objects_from(self._frames_seen)
        )
        self._frames_seen = len(session.frames)
        entries = []
        for number in sorted(reached - self._objects_seen):
            self._objects_seen.add(number)
            ref = session.objects[number]
            mapped = ref.mapped or MappedFile()
            self._files.setdefault((ref.path, mapped.inode), {})[mapped.generation] = number
            if ref.kind is ObjectKind.UNKNOWN:
                self._unsettled.add(ref.path)
            elif ref.kind in KINDS_WITH_IDS and ref.build_id is None:
                if ref.path not in self._unsettled and (build_id := self._find(number, ref)):
                    mode = CpuMode.KERNEL if ref.in_kernel else CpuMode.USER
                    entries.append(BuildIdEntry(ref.path, build_id, mode))
                    self._listed.add(ref.path)
                else:
                    self._unknown.append(ref.name)
                    self._unsettled.add(ref.path)
        return entries

    def stamped(self, record: Record) -> bytes:
        """An MMAP2 record with its file's id, if `entries` has met that very file."""
        mapping = record.body
        if record.type != RecordType.MMAP2 or not isinstance(mapping, Mmap) or mapping.build_id:
            return record.data
        # Beside a listed id, only the later file's inode shows that the earlier one was replaced.
        if mapping.path in self._unsettled and mapping.path in self._session.recording.build_ids:
            return record.data
        if self._session.machine.misfits.cause(mapping, record.sample_id.time):
            return record.data
        binary = self._session.code(self._object_of(mapping)).binary()
        if binary is None or binary.build_id is None:
            return record.data
        data, digits = bytearray(record.data), binary.build_id.data[:RECORDED_SIZE]
        order = self._session.recording.order
        struct.pack_into(order + "H", data, _MISC_AT, record.misc | Misc.MMAP_BUILD_ID)
        struct.pack_into(f"B3x{RECORDED_SIZE}s", data, _INODE_AT, len(digits), digits)
        return bytes(data)

    def withdrawn(self) -> set[str]:
        """The paths of those `entries` that have since turned out to stand for other files too."""
        return self._listed & self._unsettled

    def warn(self) -> None:
        if unknown := list(dict.fromkeys(self._unknown)):
            names = ", ".join(unknown[:5]) + (", ..." if len(unknown) > 5 else "")
            log.warning("no build id for %s: it has none, or is missing, or has changed", names)

    def _object_of(self, mapping: Mmap) -> int:
        """/proc does not tell a file's generation."""
        numbers = self._files.get((mapping.path, mapping.inode.number), {})
        if generation := mapping.inode.generation:
            return numbers.get(generation) or numbers.get(0, 0)
        return next(iter(numbers.values()), 0)

    def _find(self, number: int, ref: ObjectRef) -> BuildId | None:
        if ref.in_kernel:
            if not host.is_running_kernel(self._session.machine.host):
                return None
            if ref.path == KERNEL_NAME:
                return host.running_kernel_id()
            return host.loaded_module_id(ref.name.strip("[]").replace("/", ""))
        binary = self._session.code(number).binary()  # which is none that has changed since
        return binary.build_id if binary else None
