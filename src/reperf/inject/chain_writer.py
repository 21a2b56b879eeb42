"""Writes samples again, with a plain callchain in place of their registers and stack copy.

`perfdata/fields/unwound_chains.py` describes the chains.
"""

from __future__ import annotations

import sys

import cython

from reperf.errors import CorruptInput
from reperf.perfdata.constants import MAX_RECORD_SIZE, ChainMarker
from reperf.perfdata.fields import unwound_chains
from reperf.unwind.outcome import FrameFlag, StopReason

if not cython.compiled:
    from reperf.base.lists import WordList
    from reperf.base.types import I32, I64, U64
    from reperf.perfdata.layouts import HEAD_END
    from reperf.perfdata.samples import SampleDecoder

USER_MARKER = int(ChainMarker.USER)
DEFERRED_MARKER = int(ChainMarker.USER_DEFERRED)
LOWEST_MARKER = int(ChainMarker.LOWEST)
IN_CALL = int(FrameFlag.IN_CALL)
GUESSED = int(FrameFlag.GUESSED)
SEARCHED = int(FrameFlag.SEARCHED)
EXACT_RUN = unwound_chains.EXACT_MARKERS
GUESSED_RUN = unwound_chains.GUESSED_MARKERS
SEARCHED_RUN = unwound_chains.SEARCHED_MARKERS
STOP_BITS_AT = unwound_chains.STOP_SHIFT
DEPTH_LIMIT = int(StopReason.DEPTH_LIMIT)
RECORDED = int(StopReason.RECORDED)
MOST_WORDS = MAX_RECORD_SIZE // 8


class ChainWriter:
    """For each sample that the decoder has read: `begin`, add to the chain, and `finish`."""

    def __init__(self, sample: SampleDecoder) -> None:
        self.sample = sample
        self.big_endian = sample.data.big_endian
        self.words = WordList()

    def take(self) -> bytes:
        """The records so far, in the byte order of their source."""
        words = self.words.to_array()
        self.words.count = 0
        if self.big_endian != (sys.byteorder == "big"):
            words.byteswap()
        return words.tobytes()

    def copy(self, start: I64, end: I64) -> I32:
        """Appends these bytes of the source as they are."""
        if (end - start) & 7:
            with cython.gil:
                raise CorruptInput(f"{self.sample.data.origin}: a record's fields are not aligned")
        index: I64
        for index in range((end - start) >> 3):
            self.words.append(self.sample.data.u64_at(start + 8 * index))
        return 0

    def begin(self) -> I32:
        chain_at: I64 = self.sample.start + self.sample.head_offset(HEAD_END)
        if self.sample.chain_at:
            chain_at = self.sample.chain_at - 8
        elif self.sample.count_total:
            chain_at = self.sample.counts_at + self.sample.count_total * self.sample.count_stride
        self.chain_end_at = chain_at + (
            8 + 8 * self.sample.chain_size if self.sample.chain_at else 0
        )
        reserved: I64 = self.sample.data.u64_at(self.sample.stack_at - 8)
        self.state_end_at = self.sample.stack_at + (reserved + 8 if reserved else 0)
        self.record_start = self.words.count
        self.copy(self.sample.start, chain_at)
        self.chain_start = self.words.append(0) + 1
        between: I64 = self.sample.registers_at - 8 - self.chain_end_at
        after: I64 = self.sample.end - self.state_end_at
        self.chain_limit = self.record_start + MOST_WORDS - ((between + after) >> 3)
        return 0

    def add_recorded(self, with_user_part: cython.bint) -> I64:
        """Adds the chain that the kernel recorded. Returns how many addresses that was."""
        addresses: I64 = 0
        index: I64
        for index in range(self.sample.chain_size):
            entry: U64 = self.sample.data.u64_at(self.sample.chain_at + 8 * index)
            if entry in (USER_MARKER, DEFERRED_MARKER) and not with_user_part:
                break
            self.words.append(entry)
            addresses += entry < LOWEST_MARKER
        return addresses

    def add_unwound(self, address: U64, flags: I32) -> I32:
        markers: I32 = 0 if flags & IN_CALL else EXACT_RUN
        if flags & GUESSED:
            markers += GUESSED_RUN + (SEARCHED_RUN if flags & SEARCHED else 0)
        _: I32
        for _ in range(markers):
            self.words.append(USER_MARKER)
        self.words.append(address)
        return 0

    def finish(self, stop: I32) -> I32:
        if self.words.count > self.chain_limit:
            self.words.count = self.chain_limit
            stop = DEPTH_LIMIT if stop != RECORDED else stop
        self.words.items[self.chain_start - 1] = self.words.count - self.chain_start
        self.copy(self.chain_end_at, self.sample.registers_at - 8)
        self.copy(self.state_end_at, self.sample.end)
        kind: U64 = self.sample.data.u32_at(self.sample.start)
        misc: U64 = self.sample.data.u16_at(self.sample.start + 4) | (stop << STOP_BITS_AT)
        size: U64 = 8 * (self.words.count - self.record_start)
        if self.big_endian:
            self.words.items[self.record_start] = (kind << 32) | (misc << 16) | size
        else:
            self.words.items[self.record_start] = (size << 48) | (misc << 32) | kind
        return 0
