"""Finds the fields of a sample, and the trailer of any other record, without copying them."""

from __future__ import annotations

import cython

from reperf.errors import CorruptInput
from reperf.perfdata.constants import BranchSampleType, ReadFormat, SampleType

if not cython.compiled:
    from reperf.base.cursor import Cursor, to_signed, u16_at, u32_at, u64_at
    from reperf.base.types import ALL_BITS, I32, I64, LOW_HALF, U64
    from reperf.perfdata.layouts import (
        ADDR_WORD,
        CPU_WORD,
        HEAD_END,
        HEAD_STRIDE,
        IP_WORD,
        PERIOD_WORD,
        TID_WORD,
        TIME_WORD,
        SampleLayouts,
    )

TID = int(SampleType.TID)
TIME = int(SampleType.TIME)
READ = int(SampleType.READ)
CALLCHAIN = int(SampleType.CALLCHAIN)
ID = int(SampleType.ID)
CPU = int(SampleType.CPU)
PERIOD = int(SampleType.PERIOD)
STREAM_ID = int(SampleType.STREAM_ID)
RAW = int(SampleType.RAW)
BRANCH_STACK = int(SampleType.BRANCH_STACK)
REGS_USER = int(SampleType.REGS_USER)
STACK_USER = int(SampleType.STACK_USER)
IDENTIFIER = int(SampleType.IDENTIFIER)
REGS_INTR = int(SampleType.REGS_INTR)
AUX = int(SampleType.AUX)
ADDR = int(SampleType.ADDR)
WEIGHT = int(SampleType.WEIGHT)
WEIGHT_STRUCT = int(SampleType.WEIGHT_STRUCT)
WEIGHTS = WEIGHT | WEIGHT_STRUCT
AFTER_WEIGHT = int(SampleType.DATA_SRC | SampleType.TRANSACTION)
BEFORE_AUX = int(
    SampleType.PHYS_ADDR | SampleType.CGROUP | SampleType.DATA_PAGE_SIZE | SampleType.CODE_PAGE_SIZE
)
TAIL = WEIGHTS | AFTER_WEIGHT | REGS_INTR | BEFORE_AUX | AUX

READ_TIMES = int(ReadFormat.TOTAL_TIME_ENABLED | ReadFormat.TOTAL_TIME_RUNNING)
READ_ID = int(ReadFormat.ID)
READ_GROUP = int(ReadFormat.GROUP)
READ_LOST = int(ReadFormat.LOST)
HW_INDEX = int(BranchSampleType.HW_INDEX)
BRANCH_COUNTERS = int(BranchSampleType.COUNTERS)
ABI_WIDTHS = 3
ABI_SIMD = 4
MAX_CPU = 1 << 20


def count_bits(bits: U64) -> I32:
    if cython.compiled:
        count: I32 = popcount(bits)  # noqa: F821
    else:
        count = bits.bit_count()
    return count


class SampleDecoder:
    """Holds the fields of the last record that it read. Each `*_at` is a position in `data`."""

    def __init__(self, data: Cursor, layouts: SampleLayouts) -> None:
        self.data = data
        self.layouts = layouts

    def read_time(self, start: I64) -> I32:
        """Reads only the time of the sample at `start`. Returns its event, or -1 for none."""
        self.begin(start)
        self.event = 0 if self.layouts.sample_types.count else -1
        if self.layouts.sample_types.count > 1 and self.layouts.id_word:
            self.skip(self.layouts.id_word - 1, 8)
            self.event = self.layouts.event_of(self.word())
        if self.event >= 0:
            self.position = start + self.head_offset(HEAD_END)
            if self.position > self.end:
                self.overrun()
            self.time = self.head_word(TIME_WORD)
        return self.event

    def read_head(self, start: I64) -> I32:
        """Reads all its fixed fields, and returns the same."""
        if self.read_time(start) < 0:
            return -1
        self.fields = self.layouts.sample_types.items[self.event]
        self.ip = self.head_word(IP_WORD)
        if self.fields & TID:
            self.read_thread(start + self.head_offset(TID_WORD))
        self.data_address = self.head_word(ADDR_WORD)
        if self.fields & CPU:
            self.read_cpu(start + self.head_offset(CPU_WORD))
        self.has_period = self.fields & PERIOD != 0
        self.period = self.head_word(PERIOD_WORD)
        return self.event

    def head_offset(self, word: I32) -> I64:
        return self.layouts.heads.items[self.event * HEAD_STRIDE + word]

    def head_word(self, word: I32) -> U64:
        offset: I64 = self.head_offset(word)
        return u64_at(self.data, self.start + offset) if offset else 0

    def read_rest(self) -> I32:
        """After `read_head`, finds the fields whose size varies."""
        self.count_total = self.chain_size = self.raw_size = self.branch_count = self.stack_size = 0
        self.chain_at = self.raw_at = self.registers_at = self.stack_at = self.abi = 0
        self.branches_at = self.branch_counters_at = 0
        if self.fields & READ:
            self.read_counts()
        if self.fields & CALLCHAIN:
            self.chain_at = self.skip(self.word(), 8)
            self.chain_size = (self.position - self.chain_at) >> 3
        if self.fields & RAW:
            self.raw_size = u32_at(self.data, self.skip(1, 4))
            self.raw_at = self.skip(self.raw_size, 1)
        if self.fields & BRANCH_STACK:
            self.read_branches()
        self.register_mask = self.layouts.user_masks.items[self.event]
        if self.fields & REGS_USER:
            self.abi = self.word()
            self.registers_at = self.skip_registers(self.abi, self.register_mask)
        if self.fields & STACK_USER:
            self.read_stack()
        return self.skip_tail() if self.fields & TAIL else 0

    def skip_tail(self) -> I32:
        self.weight_at = self.position
        if self.fields & WEIGHTS:
            self.skip(1, 8)
        self.skip(count_bits(self.fields & AFTER_WEIGHT), 8)
        if self.fields & REGS_INTR:
            self.skip_registers(self.word(), self.layouts.interrupt_masks.items[self.event])
        self.last_words_at = self.skip(count_bits(self.fields & BEFORE_AUX), 8)
        if self.fields & AUX:
            self.skip(self.word(), 1)
        return 0

    def value(self, field: U64) -> U64:
        """After `read_rest`, any field of one word. It is 0 if it was not recorded."""
        if field == CPU:
            return self.cpu & ALL_BITS  # this one is -1 then
        if field == WEIGHT and self.fields & WEIGHT_STRUCT:
            return u64_at(self.data, self.weight_at) & LOW_HALF
        if not self.fields & field or field == CALLCHAIN:
            return 0
        earlier: U64 = self.fields & (field - 1)
        if field & WEIGHTS:
            return u64_at(self.data, self.weight_at)
        if field & AFTER_WEIGHT:
            before: U64 = (self.fields & WEIGHTS) | (earlier & AFTER_WEIGHT)
            return u64_at(self.data, self.weight_at + 8 * count_bits(before))
        if field & BEFORE_AUX:
            return u64_at(self.data, self.last_words_at + 8 * count_bits(earlier & BEFORE_AUX))
        return self.time if field == TIME else self.data_address if field == ADDR else self.ip

    def field(self, field: U64) -> int:
        """`value` for uncompiled callers, who may also ask for the ids."""
        if field == ID:  # it is the first word, or follows the address
            return self.head_word(0) or self.head_word(ADDR_WORD + 1)
        if field == STREAM_ID:
            return self.head_word(CPU_WORD - 1)
        return self.value(field)

    def head_end(self) -> int:
        return self.start + self.head_offset(HEAD_END)

    def interrupt_abi_at(self) -> int:
        """After `read_rest`, the word before the interrupted registers; 0 if there is none."""
        before: I64 = count_bits(self.fields & (WEIGHTS | AFTER_WEIGHT))
        return self.weight_at + 8 * before if self.fields & REGS_INTR else 0

    def read_sample_id(self, start: I64) -> I32:
        """Reads the thread, time and CPU that end a kernel record, if the recording has them."""
        self.begin(start)
        self.event = self.time = 0
        if not self.layouts.has_sample_ids:
            return 0
        id_at: I64 = self.end - 8 * self.layouts.id_word_from_end
        if start < id_at < self.end:
            self.event = max(0, self.layouts.event_of(u64_at(self.data, id_at)))
        self.fields = self.layouts.sample_types.items[self.event]
        words: I64 = count_bits(self.fields & (TID | TIME | ID | STREAM_ID | CPU | IDENTIFIER))
        if self.end - 8 * words < self.position:
            return 0
        self.position = self.end - 8 * words
        if self.fields & TID:
            self.read_thread(self.skip(1, 8))
        self.time = self.word() if self.fields & TIME else 0
        self.skip(count_bits(self.fields & (ID | STREAM_ID)), 8)
        if self.fields & CPU:
            self.read_cpu(self.skip(1, 8))
        return 0

    def begin(self, start: I64) -> I32:
        self.start = start
        self.position = start + 8
        self.end = start + u16_at(self.data, start + 6)
        self.mode = u16_at(self.data, start + 4) & 7
        self.pid = self.tid = self.cpu = -1
        return 0

    def skip(self, count: U64, size: I64) -> I64:
        """Moves past `count` items, and returns where they start."""
        if count > 0xFFFF or cython.cast(I64, count) * size > self.end - self.position:
            self.overrun()
        self.position += count * size
        return self.position - count * size

    def overrun(self) -> I32:
        with cython.gil:
            raise CorruptInput(f"{self.data.origin}: a sample's fields run past its record")

    def word(self) -> U64:
        return u64_at(self.data, self.skip(1, 8))

    def read_thread(self, at: I64) -> I32:
        pid: I64 = u32_at(self.data, at)
        tid: I64 = u32_at(self.data, at + 4)
        self.pid = to_signed(pid, 4) if pid >> 31 else pid
        self.tid = to_signed(tid, 4) if tid >> 31 else tid
        return 0

    def read_cpu(self, at: I64) -> I32:
        cpu: I64 = u32_at(self.data, at)
        self.cpu = cpu if cpu < MAX_CPU else -1
        return 0

    def read_counts(self) -> I32:
        """Count `i` lies `i * count_stride` past `counts_at`, and its id `count_id_offset` on."""
        layout: U64 = self.layouts.read_formats.items[self.event]
        times: I64 = count_bits(layout & READ_TIMES)
        self.count_stride = 8 + 8 * count_bits(layout & (READ_ID | READ_LOST))
        self.count_id_offset = 8 if layout & READ_ID else 0
        total: U64 = 1
        if layout & READ_GROUP:
            total = self.word()
            self.skip(times, 8)
        else:
            self.count_stride += 8 * times
            self.count_id_offset += 8 * times if layout & READ_ID else 0
        self.counts_at = self.skip(total, self.count_stride)
        self.count_total = total
        return 0

    def read_branches(self) -> I32:
        layout: U64 = self.layouts.branch_types.items[self.event]
        count: U64 = self.word()
        has_index: cython.bint = layout & HW_INDEX != 0
        if has_index and not count:
            with cython.gil:
                has_index = not self.fits_after_branches()
        if has_index:
            self.skip(1, 8)
        self.branches_at = self.skip(count, 24)
        self.branch_count = count
        self.branch_counters_at = self.skip(count, 8) if layout & BRANCH_COUNTERS else 0
        return 0

    def fits_after_branches(self) -> bool:
        """Whether the later fields fill the record from here.

        The kernel writes the hardware's index for an empty branch stack, but not for a missing one.
        """
        rest: SampleDecoder = SampleDecoder(self.data, self.layouts)
        rest.event, rest.position, rest.end = self.event, self.position, self.end
        rest.fields = self.fields & (REGS_USER | STACK_USER | TAIL)
        try:
            rest.read_rest()
        except CorruptInput:
            return False
        return rest.position == rest.end

    def skip_registers(self, abi: U64, mask: U64) -> I64:
        start: I64 = self.skip(count_bits(mask) if abi & ABI_WIDTHS else 0, 8)
        if abi & ABI_SIMD:
            sizes: I64 = self.skip(4, 8)  # how many vectors, and how wide; then predicates
            self.skip(u64_at(self.data, sizes), 8 * (u64_at(self.data, sizes + 8) & 0xFFFF))
            self.skip(u64_at(self.data, sizes + 16), 8 * (u64_at(self.data, sizes + 24) & 0xFFFF))
        return start

    def read_stack(self) -> I32:
        size: U64 = self.word()
        self.stack_at = self.skip(size, 1)
        if size:
            self.stack_size = min(self.word(), size)
        return 0
