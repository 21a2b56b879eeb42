"""The records that say what ran where: mappings and names. All are in this machine's byte order."""

import mmap
import os
import struct
import sys

from reperf.kernel.syscall import BIG_ENDIAN
from reperf.objects.build_id import RECORDED_SIZE, BuildId
from reperf.perfdata.constants import CpuMode, Misc, RecordType, SampleType
from reperf.perfdata.encoding import HOST_PID, Encoder, terminated
from reperf.text import decode_name
from reperf.tuples import NamedTuple

ENCODER = Encoder(BIG_ENDIAN)
FINISHED_ROUND = ENCODER.record(RecordType.FINISHED_ROUND)
DELETED = " (deleted)"  # the kernel ends the path of such a file with this
FILE_OFFSET, _PROTECTION_OFFSET, PATH_OFFSET = 32, 64, 72  # in an MMAP2 record
_NAME_OFFSET = 16  # in a COMM record
_TIME = struct.Struct("=8xQ")  # in a sample id

_NAMELESS = ("//", "/dev/zero", "/anon_hugepage", "/SYSV")

_MMAP2 = struct.Struct("=4xH2xiiQQQ24sII")
_INODE = struct.Struct("=IIQQ")
_BUILD_ID = struct.Struct("=B3x20s")


class Mapping(NamedTuple):
    """An MMAP2 record. It identifies its file by build id if it has one, and else by inode."""

    pid: int
    tid: int
    start: int
    size: int
    offset: int
    protection: int
    flags: int
    path: str
    sample_id: bytes
    device: int = 0
    inode: int = 0
    generation: int = 0
    build_id: BuildId | None = None

    @property
    def executable(self) -> bool:
        return bool(self.protection & mmap.PROT_EXEC)

    @property
    def is_shared(self) -> bool:
        return bool(self.flags & mmap.MAP_SHARED)

    @property
    def is_file(self) -> bool:
        return self.path.startswith("/") and not self.path.startswith(_NAMELESS)

    @property
    def time(self) -> int:
        return time_in(self.sample_id)

    @classmethod
    def parse(cls, record: bytes) -> "Mapping":
        misc, pid, tid, start, size, offset, identity, protection, flags = _MMAP2.unpack_from(
            record
        )
        path = decode_name(record[PATH_OFFSET:])
        sample_id = record[path_end(record) :]
        mapping = cls(pid, tid, start, size, offset, protection, flags, path, sample_id)
        if misc & Misc.MMAP_BUILD_ID:
            length, data = _BUILD_ID.unpack(identity)
            return mapping._replace(build_id=BuildId(data[:length]))
        major, minor, inode, generation = _INODE.unpack(identity)
        return mapping._replace(device=os.makedev(major, minor), inode=inode, generation=generation)

    def pack(self) -> bytes:
        misc = CpuMode.USER | (0 if self.executable else Misc.MMAP_DATA)
        if self.build_id:
            misc |= Misc.MMAP_BUILD_ID
            data = self.build_id.data[:RECORDED_SIZE]
            identity = _BUILD_ID.pack(len(data), data)
        else:
            device = os.major(self.device), os.minor(self.device)
            identity = _INODE.pack(*device, self.inode, self.generation)
        place = self.pid, self.tid, self.start, self.size, self.offset
        fields = ENCODER.pack("iiQQQ24sII", *place, identity, self.protection, self.flags)
        return ENCODER.record(
            RecordType.MMAP2, fields + terminated(self.path) + self.sample_id, misc
        )


def is_anonymous(mmap2_record: bytes) -> bool:
    """A quick test, since most mappings are."""
    return mmap2_record.startswith(b"//", PATH_OFFSET)


def is_executable(mmap2_record: bytes) -> bool:
    return bool(struct.unpack_from("=I", mmap2_record, _PROTECTION_OFFSET)[0] & mmap.PROT_EXEC)


def comm_time(record: bytes) -> int:
    return time_in(record[path_end(record, _NAME_OFFSET) :])


def path_end(record: bytes, start: int = PATH_OFFSET) -> int:
    """Where its padding ends, and the sample id starts."""
    return (record.index(0, start) + 8) // 8 * 8


def time_in(sample_id: bytes) -> int:
    return _TIME.unpack_from(sample_id)[0] if len(sample_id) >= _TIME.size else 0


class RecordMaker(NamedTuple):
    """Makes records as the kernel would for one event. Time 0 puts them before all of its own."""

    sample_type: SampleType
    event_id: int

    def sample_id(self, pid: int, tid: int, time: int = 0) -> bytes:
        words = [time]
        if self.sample_type & SampleType.CPU:
            words.append(0)
        if self.sample_type & SampleType.IDENTIFIER:
            words.append(self.event_id)
        return ENCODER.pack("ii", pid, tid) + ENCODER.words(words)

    def comm(self, pid: int, tid: int, name: str) -> bytes:
        body = ENCODER.pack("ii", pid, tid) + terminated(name) + self.sample_id(pid, tid)
        return ENCODER.record(RecordType.COMM, body)

    def kernel_mapping(self, name: str, start: int, size: int, offset: int) -> bytes:
        fields = ENCODER.pack("iiQQQ", HOST_PID, 0, start, size, offset)
        body = fields + terminated(name) + self.sample_id(HOST_PID, 0)
        return ENCODER.record(RecordType.MMAP, body, CpuMode.KERNEL)

    @property
    def time_from_end(self) -> int:
        """In any record of the kernel's but a sample. Only the thread's ids come before it."""
        return len(self.sample_id(0, 0)) - 8

    def time_at(self, record: bytes) -> int:
        """Where the time lies in a sample, or in any other record of the kernel's."""
        if int.from_bytes(record[:4], sys.byteorder) == RecordType.SAMPLE:
            return 32  # after the header, the event's id, the address and the thread
        return len(record) - self.time_from_end

    def time_of(self, record: bytes) -> int:
        return int.from_bytes(record[self.time_at(record) :][:8], sys.byteorder)

    def lost(self, time: int, misc: int = 0) -> bytes:
        """It counts no records, and only tells of a gap."""
        body = ENCODER.words([self.event_id, 0]) + self.sample_id(0, 0, time)
        return ENCODER.record(RecordType.LOST, body, misc)

    def lost_samples(self, count: int) -> bytes:
        return ENCODER.record(
            RecordType.LOST_SAMPLES, ENCODER.words([count]) + self.sample_id(0, 0)
        )
