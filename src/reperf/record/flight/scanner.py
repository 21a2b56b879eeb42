"""Goes over the records that a recorder writes, for all that a later file must know of them."""

from __future__ import annotations

import cython

from reperf.base.types import Buffer
from reperf.kernel.syscall import BIG_ENDIAN
from reperf.perfdata.constants import Misc, RecordType
from reperf.perfdata.fields import waits
from reperf.perfdata.stream import gaps
from reperf.record.flight.long_waits import LongWait

if not cython.compiled:
    from reperf.base.cursor import Cursor
    from reperf.base.lists import IntList, WordList
    from reperf.base.sorting import sorted_order
    from reperf.base.types import I32, I64, U32, U64
    from reperf.perfdata.layouts import SampleLayouts
    from reperf.perfdata.samples import SampleDecoder

SNAPSHOT_BITS = waits.SNAPSHOT_BITS
EVENTS_STOPPED = waits.AT_END
SAMPLE = int(RecordType.SAMPLE)
SWITCH = int(RecordType.SWITCH)
SWITCH_CPU_WIDE = int(RecordType.SWITCH_CPU_WIDE)
LOST = int(RecordType.LOST)
FIRST_TOOL_TYPE = int(RecordType.ATTR)
SWITCH_OUT = int(Misc.SWITCH_OUT)
PREEMPTED = int(Misc.SWITCH_OUT_PREEMPT)
LOST_SIDE_BAND = int(Misc.LOST_SIDE_BAND)
LOST_DELAY = gaps.LOST_DELAY


class Sleeper:
    """A thread that is off the CPU, with such of its sample and its switch as there are."""

    def __init__(self, since: U64) -> None:
        self.since = since
        self.records: list[bytes] = []
        self.chain = b""  # of its sample
        self.has_sample = self.expects_switch = False
        self.is_blocked = True  # and not just waiting for a CPU


class RoundScanner:
    def __init__(self, layouts: SampleLayouts, switch_event: I32, long_wait: U64) -> None:
        """`switch_event` samples each context switch; with -1, no waits are followed."""
        self.layouts = layouts
        self.switch_event = switch_event
        self.long_wait = long_wait
        self.positions = WordList()
        self.times = WordList()
        self.samples = self.first_time = self.last_time = 0  # since `samples` was last 0
        self.newest = 0
        self.sleepers: dict[int, Sleeper] = {}
        self.long_waits: list[LongWait] = []  # those that ended in the last scan

    def scan(self, records: Buffer) -> list[tuple[int, bytes]]:
        """Returns the records that are about no sample or switch, each with its time."""
        self.data = Cursor(records, "the recording", BIG_ENDIAN)
        self.decoder = SampleDecoder(self.data, self.layouts)
        self.positions.count = self.times.count = 0
        self.long_waits = []
        self.side_band: list[tuple[int, bytes]] = []
        position: I64 = 0
        while position < len(self.data.data):
            self.take_record(position)
            position += self.data.u16_at(position + 6)
        order: IntList = sorted_order(self.times)  # a thread may wake on another CPU
        rank: I64
        for rank in range(order.count):
            self.follow_wait(self.positions.items[order.items[rank]])
        return self.side_band

    def count_sample(self, time: U64) -> I32:
        self.first_time = min(self.first_time, time) if self.samples else time
        self.last_time = max(self.last_time, time) if self.samples else time
        self.samples += 1
        return 0

    def take_record(self, position: I64) -> I32:
        kind: U32 = self.data.u32_at(position)
        if kind >= FIRST_TOOL_TYPE:
            self.side_band.append((0, self.record_at(position)))
            return 0
        bears_on_waits: cython.bint = True
        if kind == SAMPLE:
            bears_on_waits = self.decoder.read_time(position) == self.switch_event
            self.count_sample(self.decoder.time)
        else:
            self.decoder.read_sample_id(position)
            lost_samples = kind == LOST and not self.data.u16_at(position + 4) & LOST_SIDE_BAND
            if not (lost_samples or kind in (SWITCH, SWITCH_CPU_WIDE)):
                self.side_band.append((self.decoder.time, self.record_at(position)))
                bears_on_waits = False
        self.newest = max(self.newest, self.decoder.time)
        if bears_on_waits and self.switch_event >= 0:
            self.positions.append(position)
            delay: U64 = min(LOST_DELAY, self.decoder.time) if kind == LOST else 0
            self.times.append(self.decoder.time - delay)
        return 0

    def follow_wait(self, position: I64) -> I32:
        kind: U32 = self.data.u32_at(position)
        misc: U32 = self.data.u16_at(position + 4)
        if kind == LOST or (kind == SAMPLE and misc & EVENTS_STOPPED):
            self.sleepers.clear()  # any of them may wake unseen
            return 0
        if kind == SAMPLE:
            self.decoder.read_head(position)
        else:
            self.decoder.read_sample_id(position)
        sleeper: Sleeper | None = self.sleepers.get(self.decoder.tid)
        if self.decoder.tid <= 0 or (sleeper is not None and self.decoder.time < sleeper.since):
            return 0
        if kind == SAMPLE:
            is_snapshot: cython.bint = misc & SNAPSHOT_BITS != 0
            if sleeper is None or not is_snapshot:
                sleeper = self.fall_asleep()
                sleeper.expects_switch = not is_snapshot
            if not sleeper.has_sample:
                sleeper.has_sample = True
                self.decoder.read_rest()
                self.data.position = self.decoder.chain_at
                sleeper.chain = self.data.take(8 * self.decoder.chain_size)
                sleeper.records.append(self.record_at(position))
        elif misc & SWITCH_OUT:
            if sleeper is None or not sleeper.expects_switch:
                sleeper = self.fall_asleep()
            sleeper.expects_switch = False
            sleeper.is_blocked = not misc & PREEMPTED
            sleeper.records.append(self.record_at(position))
        elif sleeper is not None:
            del self.sleepers[self.decoder.tid]
            if sleeper.is_blocked and 0 < self.long_wait <= self.decoder.time - sleeper.since:
                records = b"".join([*sleeper.records, self.record_at(position)])
                wait = LongWait(self.decoder.tid, sleeper.since, sleeper.chain, records)
                self.long_waits.append(wait)
        return 0

    def fall_asleep(self) -> Sleeper:
        sleeper: Sleeper = Sleeper(self.decoder.time)
        self.sleepers[self.decoder.tid] = sleeper
        return sleeper

    def record_at(self, position: I64) -> bytes:
        self.data.position = position
        return self.data.take(self.data.u16_at(position + 6))
