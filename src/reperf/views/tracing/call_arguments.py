"""Keeps the arguments of the call that each thread is in, with the strings and files they name."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import cython

from reperf.profile.sinks.field_columns import field_column
from reperf.text import decode_name, printable
from reperf.tracing.syscalls import arguments

if TYPE_CHECKING:
    from reperf.tracepoints.event_format import EventFormat
    from reperf.tracepoints.fields import Field

if not cython.compiled:
    from reperf.base.byte_strings import ByteStrings
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, I64, LOW_HALF, U64
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.sinks.field_columns import FieldColumn
    from reperf.tracing.syscalls.open_files import OpenFiles
    from reperf.views.tracing.call_text import (
        ARGUMENTS,
        AT,
        CLOSES,
        CLOSES_RANGE,
        COUNT,
        DUPLICATES,
        FD,
        HIDES_CLOSES,
        KIND,
        LOW,
        OPENS,
        ROLE,
        STRIDE,
        STRING,
        CallText,
    )

REGISTERS = arguments.REGISTERS
STRINGS = 2  # no call has more paths


def copied_strings(layout: EventFormat) -> list[tuple[Field, Field]]:
    """Each pointer and its copy, where the kernel copies a call's strings into its tracepoint."""
    matches = [re.fullmatch(r"__(\w+)_val", name) for name in layout.field_names]
    pairs = [(layout.field(match[1]), layout.field(match[0])) for match in matches if match]
    return [(pointer, copy) for pointer, copy in pairs if pointer and copy and copy.is_text]


class CallArguments:
    def __init__(
        self,
        text: CallText,
        enters: dict[int, EventFormat],
        copies: dict[int, EventFormat],
        names_files: bool,
    ) -> None:
        """`copies` are the tracepoints of single calls."""
        self.text = text
        self.names_files = names_files
        self.files = OpenFiles()
        self.arguments = field_column(enters, "args")
        self.word_size = enters[min(enters)].kernel.long_size
        self.strings = ByteStrings()
        self.string_texts = IntList()
        self.first_pointer, self.first_string = self._string_columns(copies, 0)
        self.second_pointer, self.second_string = self._string_columns(copies, 1)
        # For each thread: one layout, REGISTERS words and names, and STRINGS copies.
        self.layouts = IntList()
        self.words, self.names = WordList(), IntList()
        self.copied_pointers, self.copied_texts = WordList(), IntList()

    def forget(self, until: int) -> None:
        """In a loss, a descriptor may have been closed, and a call may have ended."""
        self.files.known_since = until
        for slot in range(len(self.copied_texts)):
            self.copied_texts[slot] = 0

    def enter(self, batch: SampleBatch, sample: I64, thread: I32, call: I32) -> I32:
        """Returns the call's layout."""
        self.make_room(thread)
        first: I64 = thread * REGISTERS
        at: I64 = self.arguments.find(batch, sample)
        is_whole: cython.bint = at >= 0 and self.arguments.size >= REGISTERS * self.word_size
        index: I64
        for index in range(REGISTERS):
            place: I64 = at + index * self.word_size
            word: U64 = batch.data.unsigned_at(place, self.word_size) if is_whole else 0
            self.words.items[first + index] = word
            self.names.items[first + index] = 0
        layout: I32 = self.text.layout_of(call, self.words, first)
        self.layouts.items[thread] = layout

        # Now, since another thread may close a descriptor and reuse it before this call ends.
        pid: I32 = self.text.threads.pids.items[thread]
        for index in range(self.text.layouts.items[layout + COUNT]):
            at = layout + ARGUMENTS + index * STRIDE
            if FD <= self.text.layouts.items[at + KIND] <= AT:
                register: I64 = first + self.text.layouts.items[at + LOW]
                descriptor: U64 = self.words.items[register] & LOW_HALF
                self.names.items[register] = self.files.name_of(pid, descriptor)
        role: I32 = self.text.layouts.items[layout + ROLE]
        if role == CLOSES:
            self.files.set_name(pid, self.words.items[first] & LOW_HALF, 0, 0)
        elif role == CLOSES_RANGE:
            last: U64 = self.words.items[first + 1] & LOW_HALF
            self.files.forget(pid, self.words.items[first] & LOW_HALF, last)
        elif role == HIDES_CLOSES:
            self.files.restart(pid, False)
        return layout

    def add_strings(self, batch: SampleBatch, sample: I64, thread: I32) -> I32:
        """This sample may come before that of the entry, or after it."""
        self.make_room(thread)
        slot: I64 = thread * STRINGS
        self.add_string(slot, self.first_pointer, self.first_string, batch, sample)
        return self.add_string(slot + 1, self.second_pointer, self.second_string, batch, sample)

    def add_string(
        self, slot: I64, pointer: FieldColumn, string: FieldColumn, batch: SampleBatch, sample: I64
    ) -> I32:
        number: I64 = string.number(batch, sample)
        if number >= self.string_texts.count:
            self.make_texts()
        self.copied_pointers.items[slot] = pointer.word(batch, sample)
        self.copied_texts.items[slot] = self.string_texts.items[number]
        return 0

    def add_call(self, thread: I32) -> I32:
        first: I64 = thread * REGISTERS
        layout: I32 = self.layouts.items[thread]
        index: I64
        slot: I64
        for slot in range(thread * STRINGS, (thread + 1) * STRINGS):
            if not self.copied_texts.items[slot]:
                continue
            for index in range(self.text.layouts.items[layout + COUNT]):
                at: I64 = layout + ARGUMENTS + index * STRIDE
                register: I64 = first + self.text.layouts.items[at + LOW]
                is_string: cython.bint = self.text.layouts.items[at + KIND] == STRING
                if is_string and self.words.items[register] == self.copied_pointers.items[slot]:
                    self.names.items[register] = self.copied_texts.items[slot]
        return self.text.add_call(layout, self.words, self.names, first)

    def leave(self, thread: I32, result: I64, time: U64, was_entered: cython.bint) -> I32:
        self.make_room(thread)
        slot: I64 = thread * STRINGS
        if self.names_files and was_entered and 0 <= result <= 0x7FFF_FFFF:
            pid: I32 = self.text.threads.pids.items[thread]
            role: I32 = self.text.layouts.items[self.layouts.items[thread] + ROLE]
            if role == OPENS:
                self.files.set_name(pid, result, self.copied_texts.items[slot], time)
            elif role == DUPLICATES:
                self.files.set_name(pid, result, self.names.items[thread * REGISTERS], time)
        self.copied_texts.items[slot] = self.copied_texts.items[slot + 1] = 0
        return 0

    def make_room(self, thread: I32) -> I32:
        if thread >= self.layouts.count:
            self.layouts.resize(thread + 1, 0)
            self.words.resize(self.layouts.count * REGISTERS, 0)
            self.names.resize(self.layouts.count * REGISTERS, 0)
            self.copied_pointers.resize(self.layouts.count * STRINGS, 0)
            self.copied_texts.resize(self.layouts.count * STRINGS, 0)
        return 0

    def make_texts(self) -> I32:
        with cython.gil:
            self._spell_strings()
        return 0

    def _spell_strings(self) -> None:
        for string in self.strings.items[self.string_texts.count :]:
            self.string_texts.append(self.text.lines.text(printable(decode_name(string))))

    def _string_columns(
        self, copies: dict[int, EventFormat], index: int
    ) -> tuple[FieldColumn, FieldColumn]:
        found = {event: copied_strings(layout) for event, layout in copies.items()}
        pairs = {event: each[index] for event, each in found.items() if index < len(each)}
        pointers = FieldColumn({event: pair[0] for event, pair in pairs.items()})
        return pointers, FieldColumn(
            {event: pair[1] for event, pair in pairs.items()}, self.strings
        )
