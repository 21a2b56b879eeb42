"""The code that jitdump files announce, in the order in which it appears."""

import heapq
import logging
import time
from collections.abc import Iterator
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import AttrFlag

if TYPE_CHECKING:
    from reperf.objects.jitdump import JitDump

log = logging.getLogger(__name__)

NEVER = LAST_ADDRESS = 2**64 - 1


class CodeMapping(NamedTuple):
    start: int
    end: int
    offset: int
    owner: int  # the object


class CodeLoads:
    def __init__(self) -> None:
        self.dumps: set[tuple[int, int]] = set()  # each process, and the object of its dump
        self._heap: list[tuple[int, int, int, CodeMapping]] = []  # time, turn, process
        self._turns = count()

    @property
    def next_time(self) -> int:
        return self._heap[0][0] if self._heap else NEVER

    def schedule(self, process: int, owner: int, dump: "JitDump", attr: EventAttr) -> None:
        """`attr` says by which clock the samples are timed."""
        if (process, owner) in self.dumps:
            return
        self.dumps.add((process, owner))
        times = [load.time for load in dump.loads]
        mappings = [
            CodeMapping(
                load.address, min(load.address + load.size, LAST_ADDRESS), load.offset, owner
            )
            for load in dump.loads
        ]
        monotonic = AttrFlag.USE_CLOCKID in attr.flags and attr.clockid == time.CLOCK_MONOTONIC
        if monotonic == dump.has_cycle_times:
            mappings = _without_reused_addresses(mappings, dump.path)
            times = [0] * len(mappings)
        for moment, mapping in zip(times, mappings, strict=True):
            heapq.heappush(self._heap, (moment, next(self._turns), process, mapping))

    def take_until(self, now: int) -> Iterator[tuple[int, CodeMapping]]:
        """Each with its process."""
        while self._heap and self._heap[0][0] <= now:
            yield heapq.heappop(self._heap)[2:]


def _without_reused_addresses(mappings: list[CodeMapping], path: str) -> list[CodeMapping]:
    """With clocks that differ, code has a name only where no other code ever lay."""
    by_address = sorted(mappings)
    reach, reused = 0, []
    for start, end, _, _ in by_address:
        if start < reach:
            reused.append(CodeMapping(start, min(end, reach), start, 0))
        reach = max(reach, end)
    if reused:
        log.warning("%s: code that shared an address has no name; record with -k mono", path)
    return [*by_address, *reused]
