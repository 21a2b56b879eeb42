"""The records besides samples that sinks have asked for.

A recording may have millions of switches, so a record stays as bytes until it is asked for.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator

import cython

from reperf.perfdata.records import Record

if not cython.compiled:
    from reperf.base.cursor import Cursor, u16_at, u32_at, u64_at
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64, U64
    from reperf.perfdata.layouts import SampleLayouts
    from reperf.perfdata.record_parser import RecordParser
    from reperf.perfdata.samples import SampleDecoder


class SideRecords:
    def __init__(
        self, following: IntList, threads: IntList, positions: IntList, parser: RecordParser
    ) -> None:
        self.following = following  # the sample that each precedes
        self.threads = threads
        self.positions = positions  # in the parser's data
        self.parser = parser

    def __len__(self) -> int:
        return self.positions.count

    def __iter__(self) -> Iterator[tuple[int, Record]]:
        """Pairs of a sample and the record that precedes it."""
        return zip(self.following, map(self.record, range(len(self))), strict=True)

    def of_type(self, kind: I32) -> list[Record]:
        """It parses no others."""
        return [self.record(index) for index in range(len(self)) if self.type_of(index) == kind]

    def among(self, first: I64, end: I64) -> SideRecords:
        """Those that precede the samples from `first` up to `end`, which count from 0 again."""
        start: I64 = bisect_left(self.following, first)
        stop: I64 = bisect_left(self.following, end)
        following: IntList = IntList()
        index: I64
        for index in range(start, stop):
            following.append(self.following.items[index] - first)
        threads, positions = self.threads.part(start, stop), self.positions.part(start, stop)
        return SideRecords(following, threads, positions, self.parser)

    def keep_samples(self, kept: IntList) -> I32:
        """The batch is left with only these samples."""
        earlier: I64 = 0
        index: I64
        for index in range(self.following.count):
            while earlier < kept.count and kept.items[earlier] < self.following.items[index]:
                earlier += 1
            self.following.items[index] = earlier
        return 0

    def type_of(self, index: I64) -> I32:
        return u32_at(self.parser.data, self.positions.items[index])

    def misc_of(self, index: I64) -> I32:
        return u16_at(self.parser.data, self.positions.items[index] + 4)

    def first_word(self, index: I64) -> U64:
        """The eight bytes after its header. 0 if it is shorter."""
        position: I64 = self.positions.items[index]
        is_whole: cython.bint = u16_at(self.parser.data, position + 6) >= 16
        return u64_at(self.parser.data, position + 8) if is_whole else 0

    def sample_id(self, index: I64) -> SampleDecoder:
        """A decoder that has read its thread, time and CPU. It is reused."""
        self.parser.ids.read_sample_id(self.positions.items[index])
        return self.parser.ids

    def bytes_of(self, index: I64) -> bytes:
        return self.parser.bytes_at(self.positions.items[index])

    def record(self, index: I64) -> Record:
        return self.parser.record_at(self.positions.items[index])


class RecordCopier:
    """Makes `SideRecords` of records in the arena, whose memory is soon used again."""

    def __init__(self, parser: RecordParser) -> None:
        self.parser = parser
        self.start()

    def start(self) -> I32:
        self.following, self.threads, self.positions = IntList(), IntList(), IntList()
        self.copies = bytearray()
        return 0

    def add(self, position: I64, thread: I32, following: I64) -> I32:
        self.following.append(following)
        self.threads.append(thread)
        self.positions.append(len(self.copies))
        self.copies += self.parser.bytes_at(position)
        return 0

    def take(self) -> SideRecords:
        """Those that were added since the last call."""
        if not self.positions.count:
            return no_side_records()
        parser = self.parser.for_copies(self.copies)
        records = SideRecords(self.following, self.threads, self.positions, parser)
        self.start()
        return records


def no_side_records() -> SideRecords:
    return _NONE


_NONE = SideRecords(
    IntList(), IntList(), IntList(), RecordParser(Cursor(b"", ""), SampleLayouts(), "=")
)
