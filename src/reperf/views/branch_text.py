"""The `brstack`, `brstacksym` and `brstackoff` fields of `script`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython

from reperf.branches import flags
from reperf.machine.naming import shown_path
from reperf.objects.identity import ObjectKind
from reperf.text import printable

if TYPE_CHECKING:
    from reperf.profile.session import Session

if not cython.compiled:
    from reperf.native.lists import IntList, WordList
    from reperf.native.text_buffer import TextBuffer, TextTable
    from reperf.native.types import I32, I64, U64
    from reperf.profile.batch import SampleBatch
    from reperf.profile.frames import FrameTable

FIELDS = ("brstack", "brstacksym", "brstackoff")  # as in perf, only the first one asked for shows
ADDRESSES, SYMBOLS, OFFSETS = 0, 1, 2
NEVER = 0x7FFF_FFFF
SOURCE, TARGET = 0, 1  # a frame's two texts, and the first two in `texts`
FEW_CYCLES = 1 << 10  # flags below this have all their low bits, cycles included, in one text
ALL_BITS = 0xFFFF_FFFF_FFFF_FFFF
CYCLES_SHIFT = flags.CYCLES_SHIFT
CYCLES_MASK = flags.CYCLES_MASK
TYPE_SHIFT = flags.TYPE_SHIFT
NOT_TAKEN = flags.NOT_TAKEN


class BranchText:
    """`prepare` each batch once its frames are named; `add` may then run on several threads."""

    def __init__(self, session: Session, fields: frozenset[str]) -> None:
        self.session = session
        self.frames: FrameTable = session.frames
        self.style = min(FIELDS.index(name) for name in fields.intersection(FIELDS))
        self.with_objects = "dso" in fields
        self.with_chains = "ip" in fields
        self.texts = TextTable()
        self.texts.add(b" 0x")
        self.texts.add(b"/0x")
        self.frame_texts = IntList()  # all that is printed for the frame, but a number
        self.before_cycles = TextTable()
        for bits in range(32):
            word = bits & 15 | (flags.NOT_TAKEN if bits & 16 else 0)
            self.before_cycles.add(flags.text_before_cycles(word).encode())
        self.with_cycles = TextTable()
        for word in range(FEW_CYCLES):
            text = f"{flags.text_before_cycles(word)}{flags.cycles_of(word)}"
            self.with_cycles.add(text.encode())
        self.after_cycles = TextTable()
        for bits in range(1024):
            self.after_cycles.add(flags.text_after_cycles(bits << flags.TYPE_SHIFT).encode())
        # By object, for brstackoff: what its offsets count from, and from which sample of this
        # batch on perf has read its symbols. From then on perf prints its addresses as they are.
        self.bases = WordList()
        self.first_samples = IntList()

    def prepare(self, batch: SampleBatch) -> None:
        entry: I64
        self.frame_texts.resize(len(self.frames), -1)
        for entry in range(batch.source_frames.count):
            if self.frame_texts.items[batch.source_frames.items[entry]] < 0:
                self.format_frame(batch.source_frames.items[entry])
            if self.frame_texts.items[batch.target_frames.items[entry]] < 0:
                self.format_frame(batch.target_frames.items[entry])
        if self.style == OFFSETS:
            self.prepare_offsets(batch)

    def format_frame(self, frame: I32) -> None:
        text = ""
        if self.style == SYMBOLS:
            symbol = self.session.names.symbol(frame)
            distance = self.frames.offset_of(frame) - symbol.offset
            text = f"{symbol.name}+{distance:#x}" if symbol.name else "[unknown]"
        if self.with_objects:
            text += f" ({shown_path(self.session.objects[self.frames.object_of(frame)])})"
        encoded = printable(text).encode()
        self.frame_texts.items[frame] = self.texts.add(encoded)
        self.texts.add(b"/" + encoded if self.style == SYMBOLS else encoded)

    def prepare_offsets(self, batch: SampleBatch) -> None:
        index: I64
        sample: I64
        for index in range(self.first_samples.count):
            if 0 < self.first_samples.items[index] < NEVER:
                self.first_samples.items[index] = 0
        for ref in self.session.objects[len(self.bases) :]:
            self.bases.append(ref.anchor_address if ref.kind is ObjectKind.KERNEL else 0)
            self.first_samples.append(-1)
        for sample in range(batch.count):
            self.note_sampled(batch.leaves.items[sample], sample)
            if self.with_chains:
                first: I64 = batch.stack_starts.items[sample]
                for index in range(first, batch.stack_starts.items[sample + 1]):
                    self.note_sampled(batch.frames.items[index], sample)

    def note_sampled(self, frame: I32, sample: I64) -> I32:
        owner: I32 = self.frames.object_of(frame)
        if self.first_samples.items[owner] < 0:
            code = self.session.code(owner)
            readable = not code.ref.in_kernel and code.binary() is not None
            self.first_samples.items[owner] = sample if readable else NEVER
        return 0

    def add(self, out: TextBuffer, batch: SampleBatch, sample: I64) -> I32:
        entry: I64
        first: I64 = batch.branch_starts.items[sample]
        for entry in range(first, batch.branch_starts.items[sample + 1]):
            source: I32 = batch.source_frames.items[entry]
            target: I32 = batch.target_frames.items[entry]
            if self.style != SYMBOLS:
                self.add_number(out, SOURCE, source, batch.sources.items[entry], sample)
            out.add_text(self.texts, self.frame_texts.items[source] + SOURCE)
            if self.style != SYMBOLS:
                self.add_number(out, TARGET, target, batch.targets.items[entry], sample)
            out.add_text(self.texts, self.frame_texts.items[target] + TARGET)
            word: U64 = batch.branch_flags.items[entry]
            low_bits: U64 = word & (NOT_TAKEN | CYCLES_MASK << CYCLES_SHIFT | 15)
            if low_bits < FEW_CYCLES:
                out.add_text(self.with_cycles, low_bits)
            else:
                out.add_text(self.before_cycles, word & 15 | (16 if word & NOT_TAKEN else 0))
                out.add_decimal(word >> CYCLES_SHIFT & CYCLES_MASK, 0, 0)
            out.add_text(self.after_cycles, word >> TYPE_SHIFT & 1023)
        return 0

    def add_number(self, out: TextBuffer, end: I32, frame: I32, address: U64, sample: I64) -> I32:
        if self.style == OFFSETS:
            owner: I32 = self.frames.object_of(frame)
            if not 0 <= self.first_samples.items[owner] <= sample:
                address = (self.frames.offset_of(frame) - self.bases.items[owner]) & ALL_BITS
        out.add_text(self.texts, end)
        return out.add_hex(address, 0)
