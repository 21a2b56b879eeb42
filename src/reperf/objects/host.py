"""The running kernel: its build id, symbols and vdso, and whether a recording came from it."""

import os
import sys
import time
from functools import cache

from reperf.errors import CorruptInput
from reperf.objects.build_id import BuildId
from reperf.objects.elf.file import ElfFile, build_id_in_notes
from reperf.objects.identity import ObjectRef, RecordedHost
from reperf.objects.symbols.kallsyms_text import Kallsyms

KALLSYMS = "/proc/kallsyms"
FILE_TIME_STEP = 0.02  # in seconds: the times of files lag by up to a tick of the kernel
# Only a package manager writes there, and it renames a new file over the old one.
PACKAGED_FOLDERS = ("/usr/bin/", "/usr/sbin/", "/usr/lib", "/bin/", "/sbin/", "/lib/", "/lib64/")
_START_TIME_FIELD = 19  # of /proc/PID/stat, after the name


def running_kernel_id() -> BuildId | None:
    return _id_in("/sys/kernel/notes")


def loaded_module_id(name: str) -> BuildId | None:
    return _id_in(f"/sys/module/{name}/notes/.note.gnu.build-id")


def _id_in(path: str) -> BuildId | None:
    try:
        with open(path, "rb") as notes:
            return build_id_in_notes(notes.read(), sys.byteorder == "big")
    except OSError:
        return None


def running_vdso() -> ElfFile | None:
    """The vdso of this process, which is that of every process with our word size."""
    try:
        with open("/proc/self/maps", "rb") as maps, open("/proc/self/mem", "rb", 0) as memory:
            for line in maps:
                if line.endswith(b" [vdso]\n"):
                    start, end = (int(edge, 16) for edge in line.split()[0].split(b"-"))
                    return ElfFile.from_bytes(
                        os.pread(memory.fileno(), end - start, start), "[vdso]"
                    )
    except (OSError, CorruptInput):
        pass
    return None


def process_start(pid: int) -> float | None:
    """By the wall clock, and up to 10 ms early. None if there is no such process."""
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            ticks = int(file.read().rpartition(b")")[2].split()[_START_TIME_FIELD])
    except (OSError, IndexError):
        return None
    return boot_time() + ticks / os.sysconf("SC_CLK_TCK")


def boot_time() -> float:
    """By the wall clock."""
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)


def own_pid(pid: int) -> int:
    """The id by which a process knows itself, which differs in a container."""
    try:
        with open(f"/proc/{pid}/status", "rb", buffering=0) as file:
            return int(file.read().partition(b"\nNSpid:")[2].partition(b"\n")[0].split()[-1])
    except (OSError, IndexError):
        return pid


def is_in_container(pid: int) -> bool:
    """Whether a running process has other ids or other mounts than we have."""
    try:
        return any(
            os.readlink(f"/proc/{pid}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")
            for kind in ("mnt", "pid")
        )
    except OSError:
        return False


def is_running_kernel(host: RecordedHost) -> bool:
    """By build id. A recording that has none must name this machine and this release.

    That of a killed perf names nothing, but tells where the kernel lay.
    """
    recorded = host.kernel.build_id if host.kernel else None
    if recorded and (running := running_kernel_id()):
        return recorded.matches(running)
    if host.kernel and host.kernel.text_size and not (host.hostname or host.os_release):
        return _lies_where_ours_does(host.kernel)
    here = os.uname()
    return (host.hostname, host.os_release) == (here.nodename, here.release)


@cache
def _lies_where_ours_does(kernel: ObjectRef) -> bool:
    try:
        with open(KALLSYMS, "rb") as file:
            ours = Kallsyms(KALLSYMS, file.read(), False)
    except OSError:
        return False
    start, end = kernel.anchor_address, kernel.anchor_address + kernel.text_size
    ends = ours.address_of("_etext"), ours.address_of("_edata")
    return start == ours.address_of(kernel.anchor_symbol) and end in ends


def is_another_machine(host: RecordedHost) -> bool:
    """A container, or this machine after an update, has other files at the same paths too."""
    here = os.uname()
    return host.hostname not in ("", here.nodename) or host.os_release not in ("", here.release)
