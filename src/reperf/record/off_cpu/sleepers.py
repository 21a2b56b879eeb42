"""What /proc tells of a sleeping thread. None of it stops or wakes the thread."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property

from reperf.errors import ReperfError
from reperf.kernel.pmus import read_setting
from reperf.objects.host import KALLSYMS
from reperf.objects.symbols.kallsyms_text import Kallsyms
from reperf.perfdata.fields.waits import FORKING, WaitKind
from reperf.record.options import MAX_STACK_SIZE
from reperf.tuples import NamedTuple

_STATUS = re.compile(
    r"\nState:\s(\w).*\nvoluntary_ctxt_switches:\s(\d+)\nnonvoluntary_ctxt_switches:\s(\d+)", re.S
)
_KERNEL_FRAME = re.compile(r"\] (\S+)\+0x([0-9a-f]+)/")
_CPU_FIELD = 36  # of /proc/PID/stat, after the name
_KINDS = dict.fromkeys("STtIP", WaitKind.SLEEP) | {"D": WaitKind.DISK}


class Sleep(NamedTuple):
    """Equal for as long as a thread stays in one sleep."""

    kind: WaitKind
    switches: int


class UserStack(NamedTuple):
    """The kernel shows no register but these two."""

    pc: int
    stack_pointer: int
    memory: bytes  # from the stack pointer up


def sleep_of(pid: int, tid: int) -> Sleep | None:
    """None for a thread that runs, could run, or has ended."""
    found = _STATUS.search(read_setting(f"/proc/{pid}/task/{tid}/status"))
    if found is None or found[1] not in _KINDS:
        return None
    kind = _KINDS[found[1]]
    if kind is WaitKind.DISK and re.search(FORKING, read_setting(f"/proc/{pid}/task/{tid}/wchan")):
        kind = WaitKind.SLEEP
    return Sleep(kind, int(found[2]) + int(found[3]))


def last_cpu_of(pid: int, tid: int) -> int:
    """-1 if the thread has ended."""
    fields = read_setting(f"/proc/{pid}/task/{tid}/stat").rpartition(")")[2].split()
    return int(fields[_CPU_FIELD]) if fields else -1


def user_stack_of(pid: int, tid: int) -> UserStack | None:
    """None for a kernel thread, or one that has woken. It takes the right to trace the thread."""
    folder = f"/proc/{pid}/task/{tid}"
    try:
        with open(f"{folder}/syscall", "rb", buffering=0) as file:
            words = file.read().split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    if len(words) < 3 or not int(words[-1], 16):
        return None
    stack_pointer, memory = int(words[-2], 16), b""
    with suppress(OSError, OverflowError), open(f"{folder}/mem", "rb", buffering=0) as file:
        memory = os.pread(file.fileno(), MAX_STACK_SIZE, stack_pointer)
    return UserStack(int(words[-1], 16), stack_pointer, memory[: len(memory) // 8 * 8])


class KernelStacks:
    """/proc gives names, and a recording wants addresses."""

    def __init__(self, read_kallsyms: Callable[[], bytes]) -> None:
        self._read_kallsyms = read_kallsyms
        self._starts_of = cache(lambda name: list(self._symbols.addresses_of(name)))

    def of(self, pid: int, tid: int) -> list[int]:
        """As a callchain has them. Anyone but root gets only the function that blocked."""
        folder = f"/proc/{pid}/task/{tid}"
        frames = _KERNEL_FRAME.findall(read_setting(f"{folder}/stack"))
        addresses = []
        for name, offset in frames or [(read_setting(f"{folder}/wchan") or "0", "1")]:
            if not (starts := self._starts_of(name)):
                break
            # Of two functions with one name, only the name is sure to be right.
            addresses.append(starts[0] + (1 if starts[1:] else int(offset, 16)))
        if addresses:
            addresses[0] -= 1  # it is a return address, but the first of a chain is read as exact
        return addresses

    @cached_property
    def _symbols(self) -> Kallsyms:
        text = b""
        with suppress(ReperfError):  # the recorder has said so
            text = re.sub(rb"\t\[.*", b"", self._read_kallsyms())
        return Kallsyms(KALLSYMS, text, True)
