"""What a recording says about the code that ran: enough to find each file, and to judge it."""

import math
from collections.abc import Hashable, Iterable
from enum import Enum, auto

from reperf.objects.build_id import BuildId
from reperf.objects.fingerprint import Fingerprint
from reperf.tuples import NamedTuple


class ObjectKind(Enum):
    """The kind decides what an offset into the object means."""

    UNKNOWN = auto()  # no file can name it; the offset is the run-time address
    FILE = auto()  # a file offset
    VDSO = auto()  # a file offset
    KERNEL = auto()  # the run-time address
    MODULE = auto()  # the distance from the module's load address
    ANONYMOUS = auto()  # the run-time address, which /tmp/perf-PID.map may name
    JITDUMP = auto()  # the offset of the code in the dump file
    GENERATED = auto()  # one function that the kernel made, such as a BPF program; from its start


KINDS_WITH_IDS = (ObjectKind.FILE, ObjectKind.VDSO, ObjectKind.KERNEL, ObjectKind.MODULE)


class MappedFile(NamedTuple):
    """What a mapping tells of its file. A number that it does not tell is 0."""

    inode: int = 0
    generation: int = 0
    mapped_at: float = math.inf  # at the latest, by the wall clock
    route: str = ""  # leads to the file while the recorder runs
    is_injected: bool = False  # `perf inject --jit` wrote the file, and then the mapping
    got_away: bool = False  # from our recorder, which has only the kernel's id of it


class ProcessLife(NamedTuple):
    """One process while it runs one program."""

    pid: int
    since: int  # by the recording's clock; 0 if it was there before
    started_at: float  # at the earliest, by the wall clock
    parent: "ProcessLife | None" = None  # if it inherited JIT code


# The first layers of a perf map.
LASTING = 0  # of the lines that no other overlaps; the JIT's memory is mapped to it at first
NAMELESS = 1  # for memory in which either of two functions may lie
SKIPPED = 2  # for memory whose lines a stream may have left out
UNREAD = 3  # for memory of which a JIT's file told too late, or may have
FIRST_NAMED = 4

_KERNEL_KINDS = (ObjectKind.KERNEL, ObjectKind.MODULE, ObjectKind.GENERATED)


class ObjectRef(NamedTuple):
    kind: ObjectKind
    # As `script` shows it: /usr/bin/ls, [vdso], [kernel.kallsyms], /tmp/perf-42.map.
    path: str
    # As `report` shows it: ls, [vdso], [kernel.kallsyms], [ext4], [JIT] tid 42.
    name: str
    build_id: BuildId | None = None
    # For the kernel, a symbol and where it lay in the recorded boot. For a module, its address.
    # For generated code, the name of its function.
    anchor_symbol: str = ""
    anchor_address: int = 0
    text_size: int = 0  # of the kernel, from its anchor
    fingerprint: Fingerprint | None = None
    mapped: MappedFile | None = None
    life: ProcessLife | None = None  # of the process that wrote a perf map or a jitdump
    layer: int = 0  # of a perf map whose JIT reused memory: see perf_map/reuse.py
    lines: bytes = b""  # of such a layer, if a stream brought them

    @property
    def in_kernel(self) -> bool:
        return self.kind in _KERNEL_KINDS

    @property
    def is_injected(self) -> bool:
        """Whether it is one function of a JIT's, in a file of `perf inject --jit`."""
        return bool(self.mapped and self.mapped.is_injected)

    @property
    def was_loaded(self) -> bool:
        """Whether a JIT's file placed it, and not a mapping."""
        return self.kind is ObjectKind.JITDUMP or self.layer > 0


def first_copies(refs: Iterable[ObjectRef]) -> list[int]:
    """For each, the first that is the same file but for its inode or times, as after `touch`."""
    firsts: dict[Hashable, int] = {}
    return [
        firsts.setdefault((ref.kind, ref.path, ref.build_id, ref.fingerprint.digest), index)
        if ref.fingerprint
        else index
        for index, ref in enumerate(refs)
    ]


UNKNOWN_OBJECT = ObjectRef(ObjectKind.UNKNOWN, "[unknown]", "[unknown]")


def perf_map_path(pid: int) -> str:
    return f"/tmp/perf-{pid}.map"


def perf_map_object(life: ProcessLife) -> ObjectRef:
    name = f"[JIT] tid {life.pid}"
    return ObjectRef(ObjectKind.ANONYMOUS, perf_map_path(life.pid), name, life=life)


class RecordedHost(NamedTuple):
    """The machine that a recording came from. A field is empty if the recording lacks it."""

    hostname: str = ""
    os_release: str = ""
    arch: str = ""
    kernel: ObjectRef | None = None
    ended_at: float | None = None  # at the latest, by the wall clock
