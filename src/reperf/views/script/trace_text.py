"""What `script` prints of tracepoints' records. Most repeat, and those are formatted once."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import cython

if TYPE_CHECKING:
    from reperf.session.session import Session

if not cython.compiled:
    from reperf.base.byte_strings import ByteStrings
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList
    from reperf.base.text_buffer import TextBuffer, TextTable
    from reperf.base.types import I32, I64
    from reperf.profile.sinks.batch import SampleBatch

MOST_KEPT_BYTES = 1 << 20  # of records and their texts


class TraceText:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.kernel_symbol = lru_cache(maxsize=65536)(session.machine.kernel_symbol)
        self.sample_texts = IntList()  # for the batch in hand
        self.forget()

    def forget(self) -> I32:
        self.records = ByteStrings()
        self.seen = Interner()  # an event and a record, numbered as in `texts`
        self.texts = TextTable()
        self.kept_bytes = 0
        return 0

    def begin(self, batch: SampleBatch) -> I32:
        if self.kept_bytes > MOST_KEPT_BYTES:
            self.forget()
        return self.sample_texts.resize(batch.count, 0)

    def prepare(self, batch: SampleBatch, sample: I64) -> I32:
        event: I32 = batch.events.items[sample]
        size: I64 = batch.raw_sizes.items[sample]
        record: I32 = self.records.intern(batch.data, batch.raw_positions.items[sample], size)
        number: I32 = self.seen.intern(event, record)
        if number == self.texts.starts.count - 1:
            text = self._text(event, self.records.items[record]).encode()
            self.texts.add(text)
            self.kept_bytes += size + len(text)
        self.sample_texts.items[sample] = number
        return 0

    def add(self, out: TextBuffer, sample: I64) -> I32:
        return out.add_text(self.texts, self.sample_texts.items[sample])

    def _text(self, event: int, raw: bytes) -> str:
        event_format = self.session.tracepoint_formats.get(self.session.events[event].attr.config)
        return event_format.text(raw, self.kernel_symbol) if event_format else ""
