"""The less common fields of `script`. Their values repeat, so each text is formatted once."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython

from reperf.perfdata.constants import RecordType
from reperf.views.script.fields import FIELDS, Fields, Form, Place

if TYPE_CHECKING:
    from reperf.session.session import Session
    from reperf.views.script.sample_text import ScriptOptions

if not cython.compiled:
    from reperf.base.cursor import Cursor, u16_at, u64_at
    from reperf.base.interner import Interner
    from reperf.base.text_buffer import TextBuffer, TextTable
    from reperf.base.types import I32, I64, U64
    from reperf.perfdata.samples import ABI_WIDTHS, REGS_USER, SampleDecoder
    from reperf.profile.sinks.batch import SampleBatch

WORD, WIDENING, HEADER, CLOCK, LEAF, PATH, DECIMAL, HEX, REGISTERS = map(int, list(Form)[1:])
PLACES = len(Place)
SAMPLE, CGROUP = int(RecordType.SAMPLE), int(RecordType.CGROUP)
SPACE, ZERO = b" 0"
MOST_KEPT_BYTES = 1 << 22
SECOND = 1_000_000_000


class Shown:
    """An entry of `FIELDS`, for compiled code."""

    def __init__(self, name: str) -> None:
        field = FIELDS[name]
        self.number = list(FIELDS).index(name)
        self.form, self.place, self.part = int(field.form), int(field.place), field.part
        self.word = int(field.recorded)
        self.text = field.text


class FieldText:
    def __init__(self, session: Session, options: ScriptOptions, fields: list[Fields]) -> None:
        """`fields` are those of each event."""
        from reperf.views.script.sample_view import SampleView

        self.view = SampleView(session, options, fields)
        self.decoder = SampleDecoder(session.recording.arena.data, session.recording.layouts)
        self.shown = [
            [Shown(name) for name, field in FIELDS.items() if name in own and field.form]
            for own in fields
        ]
        self.texts = TextTable()  # for each sample of the batch, one for each Place
        self.widest = 0
        self.nanoseconds = options.nanoseconds
        has_clock = "tod" in frozenset[str]().union(*fields)
        self.clock_fraction = self.view.clock_offset % SECOND if has_clock else 0
        self.forget()

    def forget(self) -> I32:
        self.keys = Interner()  # a field and a value, numbered as in `kept`
        self.kept = TextTable()
        return 0

    def begin(self, batch: SampleBatch) -> I32:
        self.view.batch = batch
        cgroups = batch.side_records.of_type(CGROUP)
        self.view.learn_cgroups(cgroups)
        if cgroups or self.kept.texts.size > MOST_KEPT_BYTES:
            self.forget()
        self.texts.texts.size, self.texts.starts.count = 0, 1
        return 0

    def prepare(self, batch: SampleBatch, sample: I64) -> I32:
        out: TextBuffer = self.texts.texts
        first: I64 = sample * PLACES + 1
        if self.decoder.read_head(batch.positions.items[sample]) >= 0:
            self.decoder.read_rest()
        fields: list[Shown] = self.shown[batch.events.items[sample]]
        field: Shown
        for field in fields:
            self.texts.starts.resize(first + field.place, out.size)
            self.add_field(out, field, batch, sample)
        return self.texts.starts.resize(first + PLACES, out.size)

    def add(self, out: TextBuffer, sample: I64, place: I32) -> I32:
        return out.add_text(self.texts, sample * PLACES + place)

    def add_before_time(self, out: TextBuffer, event: I32, kind: I32, misc: I32, time: U64) -> I32:
        """For a record that is not a sample."""
        field: Shown
        for field in self.shown[event]:
            if field.form == HEADER:
                self.add_kept(out, field, (kind << 16) | misc)
            elif field.form == CLOCK:
                self.add_clock(out, field, time)
        return 0

    def add_field(self, out: TextBuffer, field: Shown, batch: SampleBatch, sample: I64) -> I32:
        if field.form == HEADER:
            misc: I32 = u16_at(self.decoder.data, self.decoder.start + 4)
            return self.add_kept(out, field, (SAMPLE << 16) | misc)
        if field.form == CLOCK:
            return self.add_clock(out, field, batch.times.items[sample])
        if field.form == LEAF:
            return self.add_kept(out, field, batch.leaves.items[sample])
        if field.form == PATH:
            return out.add_bytes(field.text(self.view, sample).encode())
        if field.form == REGISTERS:
            return self.add_registers(out, field)
        value: U64 = self.decoder.value(field.word)
        if field.part:
            value = (value >> (16 * field.part)) & 0xFFFF
        if field.form == DECIMAL:
            return out.add_decimal(value, 16, SPACE)
        if field.form == HEX:
            return out.add_hex(value, 16)
        start: I64 = out.size
        self.add_kept(out, field, value)
        if field.form == WIDENING:
            self.widest = max(self.widest, out.size - start)
            while out.size < start + self.widest:
                out.add_byte(SPACE)
        return 0

    def add_kept(self, out: TextBuffer, field: Shown, key: U64) -> I32:
        number: I32 = self.keys.intern(field.number, key)
        if number == self.kept.starts.count - 1:
            self.kept.add(field.text(self.view, key).encode())
        return out.add_text(self.kept, number)

    def add_clock(self, out: TextBuffer, field: Shown, time: U64) -> I32:
        fraction: U64 = time % SECOND + self.clock_fraction
        self.add_kept(out, field, time // SECOND + fraction // SECOND)
        if self.nanoseconds:
            out.add_decimal(fraction % SECOND, 9, ZERO)
        else:
            out.add_decimal(fraction % SECOND // 1000, 6, ZERO)
        return out.add_byte(SPACE)

    def add_registers(self, out: TextBuffer, field: Shown) -> I32:
        decoder: SampleDecoder = self.decoder
        data: Cursor = decoder.data
        abi: U64 = decoder.abi
        mask: U64 = decoder.register_mask
        at: I64 = decoder.registers_at
        if field.word != REGS_USER:
            at = decoder.interrupt_abi_at()
            abi = u64_at(data, at) if at else 0
            mask = decoder.layouts.interrupt_masks.items[decoder.event]
            at += 8
        if not abi & ABI_WIDTHS:
            return 0
        out.add_bytes(b" ABI:")
        out.add_decimal(abi, 0, ZERO)
        out.add_byte(SPACE)
        bit: I32
        for bit in range(64):
            if (mask >> bit) & 1:
                self.add_kept(out, field, bit)
                out.add_hex(u64_at(data, at), 0)
                out.add_byte(SPACE)
                at += 8
        return 0
