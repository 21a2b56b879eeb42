"""Every field of one sample as plain values, for readers that want more than a batch holds."""

from __future__ import annotations

from collections.abc import Sequence

import cython

from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import ReadFormat, SampleType
from reperf.perfdata.metadata import Metadata
from reperf.perfdata.samples import SampleDecoder
from reperf.tuples import NamedTuple

if not cython.compiled:
    from reperf.base.cursor import Cursor, u64_at
    from reperf.base.types import I64, U64

_ABI_WIDTHS = 3


class Registers(NamedTuple):
    abi: int
    mask: int
    values: dict[int, int]  # by their bits in the mask


class Count(NamedTuple):
    """A counter's reading. What its event's `read_format` leaves out is 0."""

    value: int
    time_enabled: int
    time_running: int
    id: int
    lost: int


def read_counts(data: Cursor, start: int, layout: ReadFormat) -> list[Count]:
    """Those of a sample, or of a READ record."""
    data.position = start

    def word(flag: ReadFormat) -> int:
        return data.read_unsigned(8) if flag in layout else 0

    first = data.read_unsigned(8)
    times = word(ReadFormat.TOTAL_TIME_ENABLED), word(ReadFormat.TOTAL_TIME_RUNNING)
    if ReadFormat.GROUP not in layout:
        return [Count(first, *times, word(ReadFormat.ID), word(ReadFormat.LOST))]
    return [
        Count(data.read_unsigned(8), *times, word(ReadFormat.ID), word(ReadFormat.LOST))
        for _ in range(first)
    ]


class SampleRecord:
    """Stands for the sample that it last read. A field that was not recorded is 0, or empty."""

    def __init__(self, data: Cursor, metadata: Metadata) -> None:
        self.data = data
        self.decoder = SampleDecoder(data, metadata.layouts)
        self.value = self.decoder.field
        self.start = 0
        self._events = metadata.events

    def read(self, start: int) -> bool:
        """False if it belongs to no known event."""
        self.start = start
        if self.decoder.read_head(start) < 0:
            return False
        self.decoder.read_rest()
        return True

    @property
    def attr(self) -> EventAttr:
        return self._events[self.decoder.event].attr

    @property
    def misc(self) -> int:
        return self.data.u16_at(self.start + 4)

    def latency(self, number: int) -> int:
        """The second or third part of a weight."""
        return (self.value(SampleType.WEIGHT_STRUCT) >> (16 * number)) & 0xFFFF

    def words(self, start: I64, count: I64) -> list[int]:
        data: Cursor = self.data
        return [u64_at(data, start + 8 * index) for index in range(count)]

    def counts(self) -> Sequence[Count]:
        if SampleType.READ not in self.attr.sample_type:
            return ()
        own = Cursor(self.data.source, self.data.origin, self.data.big_endian)
        return read_counts(own, self.decoder.head_end(), self.attr.read_format)

    def branches(self) -> list[tuple[int, int, int]]:
        """The source, target and flags of each, with the flags' bits as they were recorded."""
        words = self.words(self.decoder.branches_at, 3 * self.decoder.branch_count)
        return list(zip(words[::3], words[1::3], words[2::3], strict=True))

    def user_registers(self) -> Registers | None:
        decoder = self.decoder
        return self._registers(decoder.abi, decoder.register_mask, decoder.registers_at)

    def interrupt_registers(self) -> Registers | None:
        start = self.decoder.interrupt_abi_at()
        abi = self.data.u64_at(start) if start else 0
        return self._registers(abi, self.attr.sample_regs_intr, start + 8)

    def _registers(self, abi: int, mask: U64, start: int) -> Registers | None:
        if not abi & _ABI_WIDTHS:
            return None
        bits = [bit for bit in range(64) if (mask >> bit) & 1]
        return Registers(abi, mask, dict(zip(bits, self.words(start, len(bits)), strict=True)))
