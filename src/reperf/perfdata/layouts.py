"""Which fields each event's records have, and which event a record belongs to."""

from __future__ import annotations

import cython

from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import RECORD_HEADER_SIZE, AttrFlag, SampleType

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, U64

_AFTER_ID_IN_TRAILER = SampleType.STREAM_ID | SampleType.CPU
# The words that start a sample, in their order.
_HEAD = (
    SampleType.IDENTIFIER,
    SampleType.IP,
    SampleType.TID,
    SampleType.TIME,
    SampleType.ADDR,
    SampleType.ID,
    SampleType.STREAM_ID,
    SampleType.CPU,
    SampleType.PERIOD,
)
IP_WORD, TID_WORD, TIME_WORD, ADDR_WORD, CPU_WORD, PERIOD_WORD, HEAD_END = 1, 2, 3, 4, 7, 8, 9
HEAD_STRIDE = HEAD_END + 1


class SampleLayouts:
    def __init__(self) -> None:
        self.sample_types = WordList()
        # For each event: the offset of each word of the head, or 0 if it is absent; then the end.
        self.heads = IntList()
        self.read_formats = WordList()
        self.branch_types = WordList()
        self.user_masks = WordList()
        self.interrupt_masks = WordList()
        self.ids = Interner()
        self.id_events = IntList()
        self.id_rings = IntList()  # as ID_INDEX numbers them; or else each id has its own
        # All events keep their id in the same word of a sample, and of a trailer; 0 if absent.
        self.id_word = 0
        self.id_word_from_end = 0
        self.has_sample_ids = False

    def add_event(self, attr: EventAttr) -> None:
        offset = RECORD_HEADER_SIZE
        for field in _HEAD:
            if field in attr.sample_type:
                self.heads.append(offset)
                offset += 8
            else:
                self.heads.append(0)
        self.heads.append(offset)
        if not self.sample_types.count:
            self.has_sample_ids = AttrFlag.SAMPLE_ID_ALL in attr.flags
            if SampleType.IDENTIFIER in attr.sample_type:
                self.id_word = self.id_word_from_end = 1
            elif SampleType.ID in attr.sample_type:
                self.id_word = self.heads[_HEAD.index(SampleType.ID)] // 8
                self.id_word_from_end = 1 + (attr.sample_type & _AFTER_ID_IN_TRAILER).bit_count()
        self.sample_types.append(attr.sample_type)
        self.read_formats.append(attr.read_format)
        self.branch_types.append(attr.branch_sample_type)
        self.user_masks.append(attr.sample_regs_user)
        self.interrupt_masks.append(attr.sample_regs_intr)

    def add_branch_type(self, event: I32, kind: U64) -> None:
        self.branch_types.items[event] |= kind

    def add_ids(self, event: I32, ids: tuple[int, ...]) -> None:
        for event_id in ids:
            if self.ids.intern(0, event_id) == self.id_events.count:
                self.id_rings.append(self.id_events.count)
                self.id_events.append(event)

    def set_ring(self, event_id: U64, ring: I32) -> None:
        number: I32 = self.ids.find(0, event_id)
        if number >= 0:
            self.id_rings.items[number] = ring

    def ring_of(self, event_id: U64) -> I32:
        """-1 for an unknown id."""
        number: I32 = self.ids.find(0, event_id)
        return self.id_rings.items[number] if number >= 0 else -1

    def event_of(self, event_id: U64) -> I32:
        """The event that has this id, or -1. Records that the tool synthesized have the id 0."""
        if self.sample_types.count == 1 or (self.sample_types.count and not event_id):
            return 0
        number: I32 = self.ids.find(0, event_id)
        return self.id_events.items[number] if number >= 0 else -1
