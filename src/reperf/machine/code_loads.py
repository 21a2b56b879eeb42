"""The code that jitdump files and perf maps announce, in the order in which it appears."""

import heapq
import logging
import struct
import time
from collections.abc import Iterable, Iterator, Set
from itertools import count
from typing import TYPE_CHECKING

from reperf.objects.jit_files import TickScale
from reperf.perfdata.constants import AttrFlag, RecordType
from reperf.perfdata.metadata import Metadata
from reperf.tuples import NamedTuple

if TYPE_CHECKING:
    from reperf.objects.jitdump import JitDump

log = logging.getLogger(__name__)

NEVER = LAST_ADDRESS = 2**64 - 1


class CodeMapping(NamedTuple):
    start: int
    end: int
    offset: int
    owner: int  # the object

    def cut_to(self, start: int, end: int) -> "CodeMapping":
        start, end = max(start, self.start), min(end, self.end)
        return CodeMapping(start, end, (self.offset + start - self.start) % 2**64, self.owner)


class CodeLoads:
    def __init__(self, metadata: Metadata) -> None:
        self._metadata = metadata
        self.were_any = False
        self._dumps: set[tuple[int, int]] = set()  # each process, and the object of its dump
        self._heap: list[tuple[int, int, int, CodeMapping]] = []  # time, turn, process
        self._turns = count()

    @property
    def next_time(self) -> int:
        return self._heap[0][0] if self._heap else NEVER

    @property
    def objects(self) -> set[int]:
        """Those that it still needs."""
        return {owner for _, owner in self._dumps} | {load[3].owner for load in self._heap}

    def has(self, process: int, owner: int) -> bool:
        return (process, owner) in self._dumps

    def schedule(
        self, process: int, owner: int, dump: "JitDump", later: Iterable[tuple[int, CodeMapping]]
    ) -> int:
        """`later` is code that came after the dump's last load, each with its time or 0.

        Returns the time of that load, or 0 if it has none.
        """
        self._dumps.add((process, owner))
        mappings = [
            CodeMapping(
                load.address, min(load.address + load.size, LAST_ADDRESS), load.offset, owner
            )
            for load in dump.loads
        ]
        times = self._times_of(dump)
        if times is None:
            mappings = _without_reused_addresses(mappings, dump.path)
            times = [0] * len(mappings)
        self.add(process, zip(times, mappings, strict=True))
        last_time = times[-1] if times else 0
        self.add(process, ((max(moment, last_time), mapping) for moment, mapping in later))
        return last_time

    def add(self, process: int, loads: Iterable[tuple[int, CodeMapping]]) -> None:
        for moment, mapping in loads:
            self.were_any = True
            heapq.heappush(self._heap, (moment, next(self._turns), process, mapping))

    def forget(self, dead: Set[int]) -> None:
        self._dumps = {(process, owner) for process, owner in self._dumps if process not in dead}
        self._heap = sorted(load for load in self._heap if load[2] not in dead)

    def take_until(self, now: int) -> Iterator[tuple[int, int, CodeMapping]]:
        """Each with its time and its process."""
        while self._heap and self._heap[0][0] <= now:
            moment, _, process, mapping = heapq.heappop(self._heap)
            yield moment, process, mapping

    def _times_of(self, dump: "JitDump") -> list[int] | None:
        """Of its loads, by the clock of the samples. None if the clocks cannot be compared."""
        attr = self._metadata.events[0].attr
        clock = attr.clockid if AttrFlag.USE_CLOCKID in attr.flags else None
        if not dump.has_cycle_times:
            return [load.time for load in dump.loads] if clock == time.CLOCK_MONOTONIC else None
        scale = dump.ticks
        if not scale.is_known and clock is None:
            scale = _kernel_scale(self._metadata)
        if not scale.is_known:
            return None
        return [min(scale.time_of(load.time), NEVER) for load in dump.loads]


def _kernel_scale(metadata: Metadata) -> TickScale:
    """From the TIME_CONV record, which says how perf's own clock follows the tick counter."""
    fields = struct.Struct(metadata.order + "I4xQQq")
    for record in metadata.tool_records:
        if len(record) >= fields.size:
            kind, shift, factor, zero = fields.unpack_from(record)
            if kind == RecordType.TIME_CONV and factor and shift < 64:
                return TickScale(0, zero, 1 << shift, zero + factor)
    return TickScale()


def _without_reused_addresses(mappings: list[CodeMapping], path: str) -> list[CodeMapping]:
    """With clocks that differ, code has a name only where no other code ever lay."""
    by_address = sorted(mappings)
    reach, reused = 0, []
    for start, end, _, _ in by_address:
        if start < reach:
            reused.append(CodeMapping(start, min(end, reach), start, 0))
        reach = max(reach, end)
    if reused:
        log.warning("%s: its clock is not the recording's, so reused addresses have no names", path)
    return [*by_address, *reused]
