"""The records that are not samples."""

import struct
from collections.abc import Callable
from functools import lru_cache

from reperf.objects.build_id import RECORDED_SIZE, BuildId
from reperf.perfdata.constants import CpuMode, Misc, RecordType
from reperf.text import decode_name
from reperf.tuples import NamedTuple

PROT_READ, PROT_WRITE, PROT_EXEC = 1, 2, 4
PROT_INJECTED = 0o100000  # `perf inject --jit` puts the mode of a regular file in its place


class Inode(NamedTuple):
    major: int = 0
    minor: int = 0
    number: int = 0
    generation: int = 0  # tells apart the files that had one number in turn

    @property
    def device(self) -> tuple[int, int]:
        return self.major, self.minor


class Mmap(NamedTuple):
    pid: int
    tid: int
    start: int
    size: int
    offset: int
    path: str
    protection: int
    flags: int = 0
    build_id: BuildId | None = None
    inode: Inode = Inode()


class Comm(NamedTuple):
    pid: int
    tid: int
    name: str


class Task(NamedTuple):
    """A fork or an exit."""

    pid: int
    parent_pid: int
    tid: int
    parent_tid: int
    time: int


class Lost(NamedTuple):
    id: int
    samples: int


class KernelSymbol(NamedTuple):
    """Code that the kernel made at run time, such as a BPF program."""

    address: int
    size: int
    unregistered: bool
    name: str


class DeferredChain(NamedTuple):
    """The user callchain of the thread's earlier samples that have this cookie."""

    cookie: int


class Cgroup(NamedTuple):
    id: int
    path: str


Body = Mmap | Comm | Task | Lost | KernelSymbol | Cgroup | DeferredChain | None


class SampleId(NamedTuple):
    """The trailer that says where and when a record was made. A missing field is -1; time, 0."""

    event: int = 0
    pid: int = -1
    tid: int = -1
    time: int = 0
    cpu: int = -1


class Record(NamedTuple):
    type: int
    misc: int
    sample_id: SampleId
    body: Body  # None for a type that we have no use for
    data: bytes  # all of it, header included

    @property
    def mode(self) -> int:
        return self.misc & Misc.CPU_MODE_MASK

    @property
    def from_guest(self) -> bool:
        return self.mode in (CpuMode.GUEST_KERNEL, CpuMode.GUEST_USER)


def parse_body(kind: int, misc: int, body: bytes, order: str) -> Body:
    """`body` is all after the header. Raises struct.error if it is too short."""
    parser = _PARSERS.get(kind)
    return parser(misc, body, order) if parser else None


def _mmap(misc: int, body: bytes, order: str) -> Mmap:
    pid, tid, start, size, offset = struct.unpack_from(order + "iiQQQ", body)
    protection = PROT_READ if misc & Misc.MMAP_DATA else PROT_READ | PROT_EXEC
    return Mmap(pid, tid, start, size, offset, decode_name(body[32:]), protection)


def _mmap2(misc: int, body: bytes, order: str) -> Mmap:
    path_end = body.find(0, 64)
    file = _mapped_file(misc, body[32:path_end] if path_end >= 0 else body[32:], order)
    return Mmap._make(struct.unpack_from(order + "iiQQQ", body) + file)


@lru_cache(maxsize=4096)  # thousands of processes map the same few files
def _mapped_file(misc: int, data: bytes, order: str) -> tuple[str, int, int, BuildId | None, Inode]:
    """The fields of an `Mmap` from its path on."""
    *inode, protection, flags = struct.unpack_from(order + "IIQQII", data)
    path = decode_name(data[32:])
    if misc & Misc.MMAP_BUILD_ID:
        build_id = data[4 : 4 + min(data[0], RECORDED_SIZE)]
        return path, protection, flags, BuildId(build_id) if build_id else None, Inode()
    return path, protection, flags, None, Inode(*inode)


def _comm(misc: int, body: bytes, order: str) -> Comm:
    pid, tid = struct.unpack_from(order + "ii", body)
    return Comm(pid, tid, decode_name(body[8:]))


def _task(misc: int, body: bytes, order: str) -> Task:
    return Task(*struct.unpack_from(order + "iiiiQ", body))


def _lost(misc: int, body: bytes, order: str) -> Lost:
    return Lost(*struct.unpack_from(order + "QQ", body))


def _lost_samples(misc: int, body: bytes, order: str) -> Lost:
    return Lost(0, *struct.unpack_from(order + "Q", body))


def _kernel_symbol(misc: int, body: bytes, order: str) -> KernelSymbol:
    address, size, _, flags = struct.unpack_from(order + "QIHH", body)
    return KernelSymbol(address, size, bool(flags & 1), decode_name(body[16:]))


def _cgroup(misc: int, body: bytes, order: str) -> Cgroup:
    return Cgroup(struct.unpack_from(order + "Q", body)[0], decode_name(body[8:]))


def _deferred_chain(misc: int, body: bytes, order: str) -> DeferredChain:
    cookie, size = struct.unpack_from(order + "QQ", body)
    if 16 + 8 * size > len(body):
        raise struct.error
    return DeferredChain(cookie)


_PARSERS: dict[int, Callable[[int, bytes, str], Body]] = {
    RecordType.MMAP: _mmap,
    RecordType.MMAP2: _mmap2,
    RecordType.COMM: _comm,
    RecordType.FORK: _task,
    RecordType.EXIT: _task,
    RecordType.LOST: _lost,
    RecordType.LOST_SAMPLES: _lost_samples,
    RecordType.KSYMBOL: _kernel_symbol,
    RecordType.CGROUP: _cgroup,
    RecordType.CALLCHAIN_DEFERRED: _deferred_chain,
}
