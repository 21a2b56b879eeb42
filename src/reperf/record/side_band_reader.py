"""Reads the side-band rings, so that a burst of mappings costs no name."""

import logging
import struct
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from reperf.perfdata.constants import Misc, RecordType
from reperf.record.binaries import Binaries
from reperf.record.ring import Ring
from reperf.record.side_band import RecordMaker, is_anonymous

log = logging.getLogger(__name__)

_HEADER = struct.Struct("=IHH")
_LOST_COUNT = struct.Struct("=16xQ")
_TASK = struct.Struct("=8xi")
_WORD = struct.Struct("=Q")
_LARGEST_RECORD_SIZE = 4400  # a mapping with the longest path, and a LOST record before it
_RECORDS_IN_A_SLICE = 64
_LARGEST_BACKLOG = 32 << 20


class SideBandReader:
    """Describing a mapping takes longer than making one, so the records wait in a backlog."""

    def __init__(
        self,
        rings: Iterable[Ring],
        maker: RecordMaker,
        binaries: Binaries | None,
        clock: int,
        recover: Callable[[], Iterable[bytes]],
    ) -> None:
        """`recover` makes records of the threads and mappings as they are now."""
        self._rings = list(rings)
        self._maker = maker
        self._binaries = binaries
        self._clock = clock
        self._recover = recover
        self._backlog: deque[bytes] = deque()
        self._backlog_size = 0
        self._lost = 0
        self.forks = 0  # of threads and processes
        # By process, its threads born less those ended. A count holds in whatever order they come.
        self.born: dict[int, int] = {}

    @property
    def is_behind(self) -> bool:
        return bool(self._backlog)

    def read(self) -> Iterator[list[bytes]]:
        """All the records so far, as the recording should hold them, a few at a time."""
        self._collect()
        for _ in range(len(self._backlog)):
            data, start = self._backlog.popleft(), 0
            self._backlog_size -= len(data)
            while start < len(data):
                records, start = self._describe_slice(data, start)
                yield records
                if start < len(data):
                    self._collect()

    def warn(self) -> None:
        if self._lost:
            log.warning(
                "%d records of mappings and threads were lost; they were read again from /proc, "
                "but samples in between may lack names",
                self._lost,
            )

    def _collect(self) -> None:
        gaps = []
        for ring in self._rings if self._backlog_size < _LARGEST_BACKLOG else ():
            if size := ring.unread_size():
                data = b"".join(ring.pieces(size))
                ring.release(size)
                self._add_to_backlog(data)
                # The kernel tells of a loss only with the ring's next record, which may be late.
                if size + ring.unread_size() > ring.size - _LARGEST_RECORD_SIZE:
                    gaps.append(self._maker.time_of(data))  # that of the last record
        if gaps:
            self.born.clear()  # an exit may be lost, and its id be used again
            gap = self._maker.lost(min(gaps), Misc.LOST_SIDE_BAND)
            self._add_to_backlog(gap + self._current_state())

    def _current_state(self) -> bytes:
        """Timed before we look, so that the kernel's record of any later change prevails."""
        now = _WORD.pack(time.clock_gettime_ns(self._clock))
        back = self._maker.time_from_end
        return b"".join(
            record[:-back] + now + record[-back:][_WORD.size :] for record in self._recover()
        )

    def _add_to_backlog(self, data: bytes) -> None:
        self._backlog.append(data)
        self._backlog_size += len(data)

    def _describe_slice(self, data: bytes, start: int) -> tuple[list[bytes], int]:
        """Returns the records, and where the next slice starts."""
        binaries = self._binaries
        records: list[bytes] = []
        while start < len(data) and len(records) < _RECORDS_IN_A_SLICE:
            kind, misc, size = _HEADER.unpack_from(data, start)
            record = data[start : start + size]
            start += size
            if kind == RecordType.LOST and not misc & Misc.LOST_SIDE_BAND:
                self._lost += _LOST_COUNT.unpack_from(record)[0]
                continue  # a reader would take it for samples
            if kind == RecordType.FORK:
                self.forks += 1
            if kind in (RecordType.FORK, RecordType.EXIT):
                (pid,) = _TASK.unpack_from(record)
                if count := self.born.pop(pid, 0) + (1 if kind == RecordType.FORK else -1):
                    self.born[pid] = count
            if binaries and kind == RecordType.MMAP2 and not is_anonymous(record):
                record = binaries.describe_record(record)
            elif binaries:
                binaries.follow(kind, record)
            records.append(record)
        return records, start
