"""Which threads of the traced processes are running, by /proc."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from reperf.tuples import NamedTuple

# A child that has only just forked is usually about to exec, and a set-user-id program gains no
# rights if it starts while we are attached.
_YOUNGEST_NANOSECONDS = 2_000_000


class Thread(NamedTuple):
    pid: int
    tid: int

    def read(self, name: str) -> bytes:
        descriptor = os.open(f"/proc/{self.pid}/task/{self.tid}/{name}", os.O_RDONLY)
        try:
            return os.read(descriptor, 1 << 16)
        finally:
            os.close(descriptor)

    def is_running(self) -> bool:
        return self._stat()[0] == b"R"

    def has_exited(self) -> bool:
        return self._stat()[0] in b"ZX"

    def parent(self) -> int:
        return int(self._stat()[1])

    def cpu(self) -> int:
        return int(self._stat()[36])

    def cpu_nanoseconds(self) -> int:
        return int(self.read("schedstat").split()[0])

    def status(self, field: str) -> bytes:
        return self.read("status").partition(f"\n{field}:".encode())[2].split(None, 1)[0]

    def has_signal(self, number: int, *signal_sets: str) -> bool:
        """Whether the signal is in any of these sets of the status file."""
        return any(int(self.status(name), 16) >> (number - 1) & 1 for name in signal_sets)

    def _stat(self) -> list[bytes]:
        return self.read("stat").rpartition(b")")[2].split()


def _numbered_entries(folder: str) -> set[int]:
    return {int(name) for name in os.listdir(folder) if name.isdigit()}


class Family:
    """Some processes with all that they start from now on, and some single threads."""

    def __init__(self, pids: Iterable[int], tids: Iterable[int]) -> None:
        self._pids = set(pids)
        self._single_threads = set()
        for tid in tids:
            with suppress(OSError):
                self._single_threads.add(Thread(int(Thread(tid, tid).status("Tgid")), tid))
        self._known_pids = _numbered_entries("/proc")
        self._accounted: dict[Thread, int] = {}

    def start_counting(self) -> None:
        """CPU time up to now belongs to no sample."""
        for thread in self._threads():
            with suppress(OSError):
                self.count_from_now(thread)

    def running_threads(self) -> Iterator[Thread]:
        """Checks each thread just before it yields it, since tracing the others takes time."""
        threads = self._threads()
        self._accounted = {key: time for key, time in self._accounted.items() if key in threads}
        for thread in threads:
            with suppress(OSError):
                if thread.is_running() and thread.cpu_nanoseconds() >= _YOUNGEST_NANOSECONDS:
                    yield thread

    def cpu_time(self, thread: Thread) -> int:
        """In nanoseconds, since the last `count_from_now`."""
        return max(thread.cpu_nanoseconds() - self._accounted.get(thread, 0), 1)

    def count_from_now(self, thread: Thread) -> None:
        self._accounted[thread] = thread.cpu_nanoseconds()

    def _threads(self) -> set[Thread]:
        self._adopt_children()
        threads = set(self._single_threads)
        for pid in self._pids:
            with suppress(OSError):
                threads.update(Thread(pid, tid) for tid in _numbered_entries(f"/proc/{pid}/task"))
        return threads

    def _adopt_children(self) -> None:
        alive = _numbered_entries("/proc")
        parents = {}
        for pid in alive - self._known_pids:
            with suppress(OSError):
                parents[pid] = Thread(pid, pid).parent()
        while children := {pid for pid, parent in parents.items() if parent in self._pids}:
            self._pids |= children
            parents = {pid: parent for pid, parent in parents.items() if pid not in children}
        self._pids &= alive
        self._known_pids = alive
