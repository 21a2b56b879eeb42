"""What a recording says about the code that ran: enough to find each file, and to judge it."""

from enum import Enum, auto
from typing import NamedTuple

from reperf.objects.build_id import BuildId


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

    @property
    def in_kernel(self) -> bool:
        return self.kind in (ObjectKind.KERNEL, ObjectKind.MODULE, ObjectKind.GENERATED)


UNKNOWN_OBJECT = ObjectRef(ObjectKind.UNKNOWN, "[unknown]", "[unknown]")


class RecordedHost(NamedTuple):
    """The machine that a recording came from. A field is empty if the recording lacks it."""

    hostname: str = ""
    os_release: str = ""
    arch: str = ""
    kernel: ObjectRef | None = None
    ended_at: float | None = None  # when the recording's file was last written; a stream has none
