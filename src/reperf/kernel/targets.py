"""What to watch: processes, threads or CPUs."""

import os
import pwd
import re
import resource
from collections.abc import Iterable
from contextlib import suppress

from reperf.errors import ReperfError, UsageError
from reperf.kernel.syscall import ANY
from reperf.tuples import NamedTuple

MAX_CPUS = 1 << 16
_MAX_ID = 1 << 22  # the kernel's own ceiling on process ids
_PARENT_FIELD = 4
_TIME_FIELDS = (14, 15)


class Target(NamedTuple):
    """With no field set, the target is the command that we start."""

    pids: tuple[int, ...] = ()
    tids: tuple[int, ...] = ()
    all_cpus: bool = False
    cpus: tuple[int, ...] = ()
    user: int | None = None
    with_children: bool = False  # of `pids`: those that they have already

    @classmethod
    def parse(
        cls, pids: str | None, tids: str | None, all_cpus: bool, cpus: str | None
    ) -> "Target":
        """From the text of -p, -t, -a and -C."""
        if all_cpus and (pids or tids):
            raise UsageError("-a watches every process, so it cannot go with -p or -t")
        chosen = () if cpus is None else parse_cpu_list(cpus)
        if cpus is not None and not (chosen and set(chosen) <= set(online_cpus())):
            raise UsageError(f"-C {cpus}: the online CPUs are {system_cpu_list('online')}")
        return cls(_parse_ids("-p", pids), _parse_ids("-t", tids), all_cpus, chosen)

    def of_user(self, name: str | None) -> "Target":
        """From the text of -u: a name or a number."""
        if name is None:
            return self
        if self.attaches:
            raise UsageError("-u watches all of a user's processes, so it cannot go with -p or -t")
        with suppress(KeyError, ValueError):
            return self._replace(user=pwd.getpwnam(name).pw_uid)
        if not re.fullmatch("[0-9]{1,10}", name):
            raise UsageError(f"-u: there is no user '{name}'")
        return self._replace(user=int(name))

    @property
    def attaches(self) -> bool:
        return bool(self.pids or self.tids) or self.user is not None

    @property
    def whole_machine(self) -> bool:
        return (self.all_cpus or bool(self.cpus)) and not self.attaches

    @property
    def is_command(self) -> bool:
        return not (self.attaches or self.whole_machine)

    def with_found_processes(self, command_pid: int | None) -> "Target":
        """With `pids` set to the user's processes, or with their children, as they are now."""
        if self.user is not None:
            pids = [pid for pid in all_processes() if _real_user(pid) == self.user]
        elif self.with_children:
            _require_threads(self.pids)
            pids = [pid for pid in with_descendants(self.pids) if pid != command_pid]
        else:
            return self
        return self._replace(pids=tuple(pid for pid in pids if pid != os.getpid()))

    def threads(self, command_pid: int | None) -> list[int]:
        """The thread arguments for perf_event_open, as they are now."""
        if self.whole_machine:
            return [ANY]
        if not self.attaches:
            if command_pid is None:
                raise UsageError("name a command to run, or a target with -p, -t, -a or -C")
            return [command_pid]
        found = list(self.tids)
        were_found = self.with_children or self.user is not None  # and so may have ended since
        _require_threads((*self.tids, *(() if were_found else self.pids)))
        for pid in self.pids:
            found += threads_of(pid)
        return list(dict.fromkeys(found))


def threads_of(pid: int) -> list[int]:
    try:
        return sorted(map(int, os.listdir(f"/proc/{pid}/task")))
    except (FileNotFoundError, ProcessLookupError):
        return []


def all_processes() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def with_descendants(pids: Iterable[int]) -> list[int]:
    """Those of them that live, their children, and so on."""
    children: dict[int, list[int]] | None = None
    if not os.path.exists("/proc/thread-self/children"):  # a kernel may be built without
        children = {}
        for pid in all_processes():
            children.setdefault(_stat_number(pid, _PARENT_FIELD), []).append(pid)
    found: dict[int, None] = {}
    waiting = list(pids)
    while waiting:
        if (pid := waiting.pop()) not in found and threads_of(pid):
            found[pid] = None
            waiting += _listed_children(pid) if children is None else children.get(pid, [])
    return list(found)


def cpu_seconds(pid: int) -> float:
    """What a process has used so far; 0 if it has ended."""
    return _stat_number(pid, *_TIME_FIELDS) / os.sysconf("SC_CLK_TCK")


def _listed_children(pid: int) -> list[int]:
    listings = (_read(f"/proc/{pid}/task/{tid}/children") for tid in threads_of(pid))
    return [int(word) for listing in listings for word in listing.split()]


def _stat_number(pid: int, *fields: int) -> int:
    """The sum of these fields of /proc/PID/stat, as proc(5) numbers them."""
    after_name = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    return sum(int(after_name[field - 3]) for field in fields) if after_name else 0


def _real_user(pid: int) -> int | None:
    users = _read(f"/proc/{pid}/status").partition(b"\nUid:")[2].split(maxsplit=1)
    return int(users[0]) if users else None


def _read(path: str) -> bytes:
    """Nothing, once its process has ended."""
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.read()
    return b""


def _require_threads(numbers: Iterable[int]) -> None:
    for number in numbers:
        if not os.path.exists(f"/proc/{number}"):
            raise ReperfError(f"there is no process or thread {number}")


def online_cpus() -> tuple[int, ...]:
    return parse_cpu_list(system_cpu_list("online"))


def system_cpu_list(state: str) -> str:
    """The CPUs that are "online" or "present", in the kernel's notation."""
    try:
        with open(f"/sys/devices/system/cpu/{state}") as file:
            return file.read().strip()
    except FileNotFoundError:  # a bare root file system may not mount sysfs
        return f"0-{(os.cpu_count() or 1) - 1}"


def parse_cpu_list(text: str) -> tuple[int, ...]:
    """Such as "0-3,8"."""
    cpus: set[int] = set()
    for part in filter(None, text.strip().split(",")):
        span = re.fullmatch(r"\s*([0-9]{1,9})(?:-([0-9]{1,9}))?\s*", part)
        if not span or not int(span[1]) <= int(span[2] or span[1]) < MAX_CPUS:
            raise UsageError(f"'{text}' is not a list of CPUs, such as 0-3,8")
        cpus.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return tuple(sorted(cpus))


def allow_open_files(count: int) -> bool:
    """Raises our limit on open files as far as we may; false if `count` is still too many."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for limit in (hard, max(count, hard)):
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0] >= count


def _parse_ids(flag: str, text: str | None) -> tuple[int, ...]:
    if text is None:
        return ()
    words = text.replace(",", " ").split()
    if not words or not all(re.fullmatch("[0-9]{1,9}", w) and 0 < int(w) <= _MAX_ID for w in words):
        raise UsageError(f"{flag} takes ids with commas between them, not '{text}'")
    return tuple(dict.fromkeys(map(int, words)))
