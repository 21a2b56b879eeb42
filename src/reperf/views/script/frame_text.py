"""What `script` prints for a frame. Each is formatted once, and from then on copied."""

from __future__ import annotations

from posixpath import basename
from typing import TYPE_CHECKING

import cython

from reperf.machine.naming import shown_path
from reperf.profile.names import InlineLevel
from reperf.text import printable
from reperf.tuples import NamedTuple
from reperf.unwind.outcome import FrameFlag

if TYPE_CHECKING:
    from reperf.session.session import Session

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.prefetch import prefetch_word
    from reperf.base.text_buffer import TextBuffer, TextTable
    from reperf.base.types import I32, I64, U64
    from reperf.profile.frames import FrameTable
    from reperf.profile.sinks.batch import SampleBatch

TAB, NEWLINE = b"\t\n"
GUESSED = int(FrameFlag.GUESSED)
# The words of a slot: where the frame was first seen, its whole text at that address, and the
# first of the texts that its lines have after the address, for when it has moved.
ADDRESS, START, SIZE, FIRST_LINE, SLOT_WORDS = range(5)
NOT_MADE = -1
# What a style shows.
SYM, SYMOFF, DSO, DSOFF, SRCLINE, UNWIND, IN_CHAIN, FULL_PATHS = [1 << bit for bit in range(8)]


class FrameStyle(NamedTuple):
    fields: frozenset[str]
    in_chain: bool  # on lines of its own, with its inlined functions
    full_source_paths: bool


def _shown_in(style: FrameStyle) -> int:
    fields = style.fields
    conditions = {
        SYM: "sym" in fields,
        SYMOFF: "symoff" in fields,
        DSO: "dso" in fields,
        DSOFF: "dsoff" in fields,
        SRCLINE: "srcline" in fields,
        UNWIND: "unwind" in fields,
        IN_CHAIN: style.in_chain,
        FULL_PATHS: style.full_source_paths,
    }
    return sum([bit for bit, holds in conditions.items() if holds])


class FrameText:
    """A style is an index into `styles`. A frame must have a name before it is added."""

    def __init__(self, session: Session, styles: list[FrameStyle]) -> None:
        self.session = session
        self.frames: FrameTable = session.frames
        self.styles = IntList(map(_shown_in, styles))
        self.style_count = len(styles)
        self.paths: dict[int, bytes] = {}  # by object, in brackets
        self.slots = WordList()  # for each frame in each style
        self.line_counts = IntList()
        self.wholes = TextBuffer()
        self.lines = TextTable()
        self.names = TextTable()
        self.name_texts = IntList()  # by function
        # The last chain that was added: its style, where it ends in the batch and in the text, and
        # the size of the text of its outermost 0, 1, 2... frames.
        self.last_style = self.last_entry = self.last_end = 0
        self.outer_sizes = WordList([0])

    def slot_of(self, style: I32, frame: I32) -> I64:
        return (frame * self.style_count + style) * SLOT_WORDS

    def prepare(self, style: I32, frame: I32, address: U64) -> I32:
        slot: I64 = self.slot_of(style, frame)
        if slot >= self.slots.count:
            self.slots.resize(slot + SLOT_WORDS, 0)
            self.line_counts.resize(slot // SLOT_WORDS + 1, 0)
        first: I32 = self.lines.starts.count - 1
        count: I32 = self.describe(self.styles.items[style], frame)
        start: I64 = self.wholes.size
        self.add_lines(self.wholes, first, count, address)
        self.line_counts.items[slot // SLOT_WORDS] = count
        self.slots.items[slot + ADDRESS] = address
        self.slots.items[slot + START] = start
        self.slots.items[slot + SIZE] = self.wholes.size - start
        self.slots.items[slot + FIRST_LINE] = first
        return 0

    def forget_chain(self) -> I32:
        """The batch or the text of the last one may be gone."""
        self.outer_sizes.count = 1
        return 0

    def add_chain(self, out: TextBuffer, style: I32, batch: SampleBatch, sample: I64) -> I32:
        """The outer frames that it shares with the last chain are copied from there, at once."""
        leaf: I64 = batch.stack_starts.items[sample]
        root: I64 = batch.stack_starts.items[sample + 1] - 1
        depth: I64 = root - leaf + 1
        most: I64 = min(depth, self.outer_sizes.count - 1) if style == self.last_style else 0
        shared: I64 = 0
        while (
            shared < most
            and batch.frames.items[root - shared] == batch.frames.items[self.last_entry - shared]
            and batch.addresses.items[root - shared]
            == batch.addresses.items[self.last_entry - shared]
        ):
            shared += 1
        self.outer_sizes.resize(depth + 1, 0)
        self.prefetch_slots(style, batch, min(sample + 2, batch.count - 1))
        self.prefetch(style, batch, leaf, root + 1 - shared)
        level: I64
        for level in range(depth, shared, -1):
            entry: I64 = root + 1 - level
            self.outer_sizes.items[level] = out.size  # for now, where it starts
            self.add(out, style, batch.frames.items[entry], batch.addresses.items[entry])
        size: I64 = self.outer_sizes.items[shared]
        out.add_part(out, self.last_end - size if size else 0, size)
        for level in range(depth, shared, -1):
            self.outer_sizes.items[level] = out.size - self.outer_sizes.items[level]
        self.last_style, self.last_entry, self.last_end = style, root, out.size
        return 0

    def prefetch(self, style: I32, batch: SampleBatch, first: I64, end: I64) -> I32:
        """The texts of these entries."""
        entry: I64
        for entry in range(first, end):
            slot: I64 = self.slot_of(style, batch.frames.items[entry])
            if slot < self.slots.count:
                self.wholes.prefetch(self.slots.items[slot + START], self.slots.items[slot + SIZE])
        return 0

    def prefetch_slots(self, style: I32, batch: SampleBatch, sample: I64) -> I32:
        """Those of its innermost frames, which are the ones that vary."""
        first: I64 = batch.stack_starts.items[sample]
        entry: I64
        for entry in range(first, min(first + 8, batch.stack_starts.items[sample + 1])):
            prefetch_word(self.slots, self.slot_of(style, batch.frames.items[entry]))
        return 0

    def add(self, out: TextBuffer, style: I32, frame: I32, address: U64) -> I32:
        slot: I64 = self.slot_of(style, frame)
        if slot >= self.slots.count or not self.slots.items[slot + SIZE]:
            with cython.gil:
                self.prepare(style, frame, address)
        if address == self.slots.items[slot + ADDRESS]:
            start: I64 = self.slots.items[slot + START]
            return out.add_part(self.wholes, start, self.slots.items[slot + SIZE])
        count: I32 = self.line_counts.items[slot // SLOT_WORDS]
        return self.add_lines(out, self.slots.items[slot + FIRST_LINE], count, address)

    def add_lines(self, out: TextBuffer, first: I32, count: I32, address: U64) -> I32:
        """A `count` of 0 stands for one text that is not a line of its own."""
        line: I32
        for line in range(first, first + max(count, 1)):
            if count:
                out.add_byte(TAB)
            out.add_hex(address, 16)
            out.add_text(self.lines, line)
        return 0

    def describe(self, shown: I32, frame: I32) -> I32:
        """Adds what follows the address to `lines`, for each of its lines. Returns their count."""
        names = self.session.names
        level_starts: IntList = names.level_starts
        level_functions: IntList = names.level_functions
        innermost: I64 = level_starts.items[frame]
        outermost: I64 = level_starts.items[frame + 1] - 1
        first: I64 = innermost if shown & IN_CHAIN else outermost
        symbol = names.functions[level_functions.items[outermost]]
        offset: U64 = self.frames.offset_of(frame)
        # --hide may have taken the symbol out.
        has_distance: cython.bint = shown & SYMOFF != 0 and symbol.name != "" and not symbol.inlined
        out: TextBuffer = self.lines.texts
        level: I64
        for level in range(first, outermost + 1):
            if shown & SYM:
                out.add_text(self.names, self.name_of(level_functions.items[level]))
                if has_distance:
                    _add_distance(out, symbol.offset, offset)
            if level == outermost and shown & DSO:
                out.add_bytes(self.object_text(symbol.object, offset if shown & DSOFF else 0))
            if shown & SRCLINE and symbol.object:
                source = names.levels(frame)[level - first]
                text = printable(self._line_text(source, offset, shown & FULL_PATHS != 0))
                out.add_bytes(f"\n  {text}".encode())
            if level != outermost:
                out.add_bytes(b" (inlined)")
            if shown & UNWIND and self.frames.flags_of(frame) & GUESSED:
                out.add_bytes(b" (guessed)")
            if shown & IN_CHAIN:
                out.add_byte(NEWLINE)
            self.lines.starts.append(out.size)
        return outermost + 1 - innermost if shown & IN_CHAIN else 0

    def name_of(self, function: I32) -> I32:
        """Its text in `names`, with a space before it."""
        if function >= self.name_texts.count:
            self.name_texts.resize(function + 1, NOT_MADE)
        if self.name_texts.items[function] == NOT_MADE:
            name = printable(self.session.names.functions[function].name) or "[unknown]"
            self.name_texts.items[function] = self.names.add(f" {name}".encode())
        return self.name_texts.items[function]

    def object_text(self, owner: I32, offset: U64) -> bytes:
        if owner not in self.paths:
            self.paths[owner] = f" ({printable(shown_path(self.session.objects[owner]))})".encode()
        if offset and owner and not self.session.objects[owner].in_kernel:
            return b"%s+%#x)" % (self.paths[owner].removesuffix(b")"), offset)
        return self.paths[owner]

    def _line_text(self, level: InlineLevel, offset: int, full_path: bool) -> str:
        if level.file:
            return f"{level.file if full_path else basename(level.file)}:{level.line}"
        code = self.session.code(level.function.object)
        return "??:0" if code.debug_file() else f"{code.ref.name}[{offset:x}]"


def _add_distance(out: TextBuffer, start: U64, offset: U64) -> I32:
    out.add_bytes(b"+0x" if offset >= start else b"+-0x")
    return out.add_hex(max(offset, start) - min(offset, start), 0)
