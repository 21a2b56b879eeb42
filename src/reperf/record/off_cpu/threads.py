"""Which threads the events of a recording watch at this moment."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress

from reperf.kernel.cgroups import cgroup_descriptor
from reperf.kernel.pmus import read_setting
from reperf.kernel.refusals import status_field
from reperf.kernel.targets import Target, all_processes, threads_of, with_descendants


class WatchedThreads:
    """Make it just after the events are opened. It yields each thread as (pid, tid)."""

    def __init__(
        self,
        target: Target,
        command_pid: int | None,
        inherit: bool,
        cgroup: str,
        born: Mapping[int, int],
    ) -> None:
        """`born` counts the threads of each process by the records of forks and exits so far."""
        self._is_whole_machine = target.whole_machine
        self._cgroup = cgroup
        roots = [command_pid] if command_pid and target.is_command else list(target.pids)
        self._fixed = [(int(status_field(tid, "Tgid") or tid), tid) for tid in target.tids]
        if not inherit:
            self._fixed += _threads(roots)
        self._roots = roots if inherit else []
        # A thread's siblings have those records too, but no events to pass on.
        self._born = born if inherit and not target.tids else {}
        # Only the children that are born from now on inherit the events.
        self._outsiders = set(with_descendants(self._roots)) - set(self._roots)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        if self._is_whole_machine:
            threads = _threads(all_processes())
            members = _members(self._cgroup) if self._cgroup else None
            return (each for each in threads if members is None or each[1] in members)
        born = [pid for pid, count in self._born.items() if count > 0]  # an orphan is among them
        pids = set(with_descendants(self._roots + born)) - set(with_descendants(self._outsiders))
        return iter(dict.fromkeys([*self._fixed, *_threads(sorted(pids.union(self._roots)))]))


def _threads(pids: list[int]) -> list[tuple[int, int]]:
    return [(pid, tid) for pid in pids for tid in threads_of(pid)]


def _members(cgroup: str) -> set[int]:
    tids: set[int] = set()
    for folder, _, files in os.walk(f"/proc/self/fd/{cgroup_descriptor(cgroup)}/"):
        listing = "cgroup.threads" if "cgroup.threads" in files else "tasks"
        with suppress(ValueError):
            tids.update(map(int, read_setting(f"{folder}/{listing}").split()))
    return tids
