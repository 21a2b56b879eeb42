"""Prints each record in turn, and keeps track of the threads and mappings that name a sample."""

from __future__ import annotations

import shutil
import struct
import tempfile
from binascii import hexlify
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import BinaryIO

import cython

from reperf.errors import CorruptInput
from reperf.machine.machine import MACHINE_RECORDS, Machine
from reperf.machine.naming import shown_path
from reperf.perfdata.constants import CpuMode, ReadFormat, RecordType
from reperf.perfdata.records import DeferredChain, Lost, Record, SampleId, parse_body
from reperf.perfdata.sample_record import SampleRecord, read_counts
from reperf.session.session import ReadOptions, Session
from reperf.text import printable
from reperf.views.dump.sample_lines import chain_lines, sample_lines
from reperf.views.dump.stored_records import in_time_order, stored_records
from reperf.views.dump.tool_lines import tool_details
from reperf.views.script.instruction_text import counter_layout
from reperf.views.script.record_text import c_hex, record_details

if not cython.compiled:
    from reperf.base.cursor import Cursor
    from reperf.base.text_buffer import TextBuffer
    from reperf.base.types import ALL_BITS, I32, I64, LOW_HALF, U64
    from reperf.machine.spaces import AddressSpaces
    from reperf.machine.tasks import TaskTable
    from reperf.perfdata.samples import CPU, REGS_INTR, REGS_USER, TIME, SampleDecoder
    from reperf.views.dump.stored_records import StoredRecord

_SAMPLE, _FIRST_OF_TOOL = int(RecordType.SAMPLE), int(RecordType.ATTR)
_SWITCH, _SWITCH_CPU_WIDE = int(RecordType.SWITCH), int(RecordType.SWITCH_CPU_WIDE)
_KERNEL_MODE = int(CpuMode.KERNEL)
_SPACE, _NEWLINE = b" \n"
_WRITE_SIZE = 1 << 18
_NAMES = {int(kind): kind.name.encode() for kind in RecordType}
_BLANK_LINE = b" " * 48
_DOTTED = bytes(byte if 0x20 <= byte < 0x7F else ord(".") for byte in range(256))


@contextmanager
def opened_for_dump(path: str, options: ReadOptions) -> Iterator[Session]:
    """A dump reads its input twice, so a stream is first copied to its end."""
    with ExitStack() as stack:
        if path == "-" or Path(path).is_fifo():
            copy = stack.enter_context(tempfile.NamedTemporaryFile(suffix=".data"))
            with open(0 if path == "-" else path, "rb", closefd=path != "-") as stream:
                shutil.copyfileobj(stream, copy)
            copy.flush()
            path = copy.name
        yield stack.enter_context(Session.open(path, options))


class Dumper:
    """Others may add to its `text` between records."""

    def __init__(self, session: Session, output: BinaryIO, is_sorted: bool = True) -> None:
        self._session = session
        self._recording = recording = session.recording
        self._output = output
        self._machine = Machine(recording, session.options.symbols)
        self._fields = 0
        for event in recording.events:
            self._fields |= int(event.attr.sample_type)
        self.text = TextBuffer()
        self._spelled = TextBuffer()  # the record in hand, in hex and then as letters
        self._counter_layout = cache(self._read_counter_layout)
        self._path_text = cache(lambda path: f"@{printable(path)}".encode())
        self._place_text = lru_cache(maxsize=4096)(self._new_place_text)
        self._switch_text = lru_cache(maxsize=4096)(self._new_switch_text)
        # Holds the record in hand.
        self._memory = bytearray(1 << 16)
        data = Cursor(memoryview(self._memory), recording.name, recording.big_endian)
        self._sample = SampleRecord(data, recording)
        self._decoder: SampleDecoder = self._sample.decoder
        self._records = stored_records(recording)
        if is_sorted and recording.layouts.has_sample_ids:
            self._records = in_time_order(self._records, self._load)
        self._next: StoredRecord | None = None

    def dump_through(self, sample: bytes, time: U64) -> None:
        """Prints up to and including this sample, unless it has been printed already."""
        while True:
            record: StoredRecord | None = self._next or next(self._records, None)
            if record is None:
                return
            if self._load(record) > time and record.type == _SAMPLE:
                self._next = record
                return
            self._next = None
            self._dump(record)
            if self.text.size >= _WRITE_SIZE:
                self.flush()
            if record.data == sample:
                return

    def dump_rest(self) -> None:
        try:
            self.dump_through(b"", ALL_BITS)
        finally:  # what precedes any damage is shown
            self.flush()

    def flush(self) -> I32:
        with self.text.view() as view:
            self.text.size = 0
            self._output.write(view)
        return 0

    def _load(self, record: StoredRecord) -> U64:
        """Makes it the record in hand, and returns its time."""
        self._memory[: len(record.data)] = record.data
        decoder: SampleDecoder = self._decoder
        if record.type >= _FIRST_OF_TOOL:
            decoder.time = decoder.cpu = 0
        elif record.type != _SAMPLE:
            decoder.read_sample_id(0)
        elif decoder.read_head(0) < 0:
            decoder.time = 0
        return decoder.time

    def _dump(self, record: StoredRecord) -> I32:
        """It must be the record in hand."""
        out: TextBuffer = self.text
        out.add_byte(_NEWLINE)
        self._add_place(record, self._path_text(record.path))
        out.add_bytes(b"event: ")
        out.add_decimal(record.type, 0, _SPACE)
        self._add_hex_lines(record.data)
        self._add_moment(record)
        self._add_place(record, b"")
        out.add_bytes(b"PERF_RECORD_")
        out.add_bytes(_NAMES.get(record.type, b"UNKNOWN"))
        if record.type == _SAMPLE:
            self._add_sample()
        elif record.type in (_SWITCH, _SWITCH_CPU_WIDE):
            start = record.data[: 8 if record.type == _SWITCH else 16]
            out.add_bytes(self._switch_text(record.type, self._decoder.data.u16_at(4), start))
        else:
            try:
                out.add_bytes(self._details(record).encode())
            except struct.error:
                where = f"{record.path}: the record at {c_hex(record.offset)}"
                raise CorruptInput(f"{where} is too short") from None
        return out.add_byte(_NEWLINE)

    def _add_place(self, record: StoredRecord, between: bytes) -> I32:
        """Its offset and its size."""
        self.text.add_bytes(b"0x" if record.offset else b"")
        self.text.add_hex(record.offset, 0)
        self.text.add_bytes(between)
        self.text.add_bytes(b" [0x")
        self.text.add_hex(len(record.data), 0)
        return self.text.add_bytes(b"]: ")

    def _add_hex_lines(self, data: bytes) -> I32:
        out: TextBuffer = self.text
        size: I64 = len(data)
        out.add_bytes(b"\n.\n. ... raw event: size ")
        out.add_decimal(size, 0, _SPACE)
        out.add_bytes(b" bytes\n")
        self._spelled.size = 0
        self._spelled.add_bytes(hexlify(data, b" "))
        self._spelled.add_bytes(_BLANK_LINE)
        letters_at: I64 = self._spelled.size
        self._spelled.add_bytes(data.translate(_DOTTED))
        self._spelled.add_bytes(_BLANK_LINE)
        at: I64
        for at in range(0, size, 16):
            out.add_bytes(b".  00" if at < 0x100 else b".  0" if at < 0x1000 else b".  ")
            out.add_hex(at >> 4, 0)
            out.add_bytes(b"0:  ")
            out.add_part(self._spelled, 3 * at, 47)
            out.add_bytes(b"  ")
            out.add_part(self._spelled, letters_at + at, 16)
            out.add_byte(_NEWLINE)
        return out.add_byte(_NEWLINE)

    def _add_moment(self, record: StoredRecord) -> I32:
        if record.type != _SAMPLE and not self._decoder.layouts.has_sample_ids:
            return self.text.add_bytes(b"-1 -1 ")
        if self._fields & CPU:
            self.text.add_decimal(self._decoder.cpu & LOW_HALF, 0, _SPACE)
            self.text.add_byte(_SPACE)
        if self._fields & TIME:
            self.text.add_decimal(self._decoder.time, 0, _SPACE)
            self.text.add_byte(_SPACE)
        return 0

    def _new_switch_text(self, kind: int, misc: int, start: bytes) -> bytes:
        """A recording may have millions of switches, but few that start differently."""
        record = Record(kind, misc, SampleId(), None, start)
        return record_details(record, self._recording.order).encode()

    def _details(self, stored: StoredRecord) -> str:
        decoder: SampleDecoder = self._decoder
        order, kind, body = self._recording.order, stored.type, stored.data[8:]
        if kind >= _FIRST_OF_TOOL:
            return tool_details(kind, body, order)
        misc = decoder.data.u16_at(4)
        who = SampleId(decoder.event, decoder.pid, decoder.tid, decoder.time, decoder.cpu)
        record = Record(kind, misc, who, parse_body(kind, misc, body, order), stored.data)
        if kind in MACHINE_RECORDS:
            self._machine.apply(record)
        if isinstance(record.body, Lost):
            if kind == RecordType.LOST:
                return f": id:{record.body.id}: lost:{record.body.samples}"
            ids = self._recording.events[who.event].ids
            return f": id:{ids[0] if ids else 0}: lost samples :{record.body.samples}"
        if isinstance(record.body, DeferredChain):
            (size,) = struct.unpack_from(order + "Q", body, 8)
            head = f"(IP, {misc:#x}): {who.pid}/{who.tid}: {c_hex(record.body.cookie)}"
            return "\n".join([head, *chain_lines(self._sample.words(24, size))])
        if kind == RecordType.READ:
            return self._reading(record)
        return record_details(record, order)

    def _add_sample(self) -> I32:
        decoder: SampleDecoder = self._decoder
        if decoder.event < 0:
            return 0
        decoder.read_rest()
        machine = self._session.elf_machine if decoder.fields & (REGS_USER | REGS_INTR) else 0
        event = self._recording.events[decoder.event]
        lines = sample_lines(self._sample, event, machine, self._counter_layout())
        self.text.add_bytes("\n".join(lines).encode())
        tasks: TaskTable = self._machine.tasks
        spaces: AddressSpaces = self._machine.spaces
        task: I32 = tasks.find(decoder.pid, decoder.tid)
        space: I32 = tasks.spaces.items[tasks.processes.items[task]]
        if decoder.mode == _KERNEL_MODE:
            space = self._machine.kernel.space
        owner: I32 = spaces.objects.items[spaces.find(space, decoder.ip)]
        path = shown_path(self._machine.objects[owner]) if owner else "<not found>"
        return self.text.add_bytes(self._place_text(tasks.names[task], decoder.tid, path))

    def _new_place_text(self, name: str, tid: int, path: str) -> bytes:
        return f"\n ... thread: {printable(name)}:{tid}\n ...... dso: {printable(path)}".encode()

    def _read_counter_layout(self) -> tuple[int, int]:
        with suppress(CorruptInput):
            return counter_layout(self._recording)
        return 0, 0

    def _reading(self, record: Record) -> str:
        event = self._recording.events[record.sample_id.event]
        layout = event.attr.read_format
        pid, tid = struct.unpack_from(self._recording.order + "ii", record.data, 8)
        data = Cursor(record.data, self._recording.name, self._recording.big_endian)
        lines = []
        for count in read_counts(data, 16, layout):
            lines.append(f": {pid} {tid} {printable(event.name)} {count.value}")
            names = ("time enabled", "time running", "id", "lost")
            flags = [flag for flag in ReadFormat if flag is not ReadFormat.GROUP]
            for name, flag, value in zip(names, flags, count[1:], strict=True):
                if flag in layout:
                    lines.append(f"... {name:12} : {value}")
        return "\n".join(lines)
