"""Mappings whose file is not the one that their path, or its listed id, leads to.

Only the recording's own machine can tell some of them, so a bundle lists them all.
"""

from collections.abc import Mapping

from reperf.objects.bundle.manifest import Misfit
from reperf.perfdata.records import Mmap

REPLACED, OTHER_BUILD = "replaced", "other build"


class Misfits:
    def __init__(self, known: Mapping[Misfit, int]) -> None:
        self.last_times = dict(known)

    def add(self, mapping: Mmap, time: int, cause: str) -> None:
        misfit = Misfit(mapping.path, mapping.inode.number, mapping.inode.generation, cause)
        self.last_times[misfit] = max(time, self.last_times.get(misfit, 0))

    def cause(self, mapping: Mmap, time: int) -> str | None:
        for cause in (REPLACED, OTHER_BUILD) if self.last_times else ():
            misfit = Misfit(mapping.path, mapping.inode.number, mapping.inode.generation, cause)
            if time <= self.last_times.get(misfit, -1):
                return cause
        return None
