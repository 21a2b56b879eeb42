"""Prints each record in turn, and keeps track of the threads and mappings that name a sample."""

import shutil
import struct
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from reperf.base.cursor import Cursor
from reperf.errors import CorruptInput
from reperf.machine.machine import MACHINE_RECORDS, Machine
from reperf.machine.naming import shown_path
from reperf.perfdata.constants import CpuMode, ReadFormat, RecordType, SampleType
from reperf.perfdata.records import DeferredChain, Lost, Record, SampleId, parse_body
from reperf.perfdata.sample_record import SampleRecord, read_counts
from reperf.session.session import ReadOptions, Session
from reperf.text import printable
from reperf.views.dump.sample_lines import chain_lines, sample_lines
from reperf.views.dump.stored_records import StoredRecord, in_time_order, stored_records
from reperf.views.dump.tool_lines import tool_details
from reperf.views.script.instruction_text import counter_layout
from reperf.views.script.record_text import c_hex, record_details

_NAMES = {int(kind): kind.name for kind in RecordType}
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
    def __init__(self, session: Session, output: BinaryIO, is_sorted: bool = True) -> None:
        self._session = session
        self._recording = recording = session.recording
        self._output = output
        self._machine = Machine(recording, session.options.symbols)
        self._fields = SampleType(0)
        for event in recording.events:
            self._fields |= event.attr.sample_type
        # Holds the record in hand.
        self._memory = bytearray(1 << 16)
        data = Cursor(memoryview(self._memory), recording.name, recording.big_endian)
        self._sample = SampleRecord(data, recording)
        self._records = stored_records(recording)
        if is_sorted and recording.layouts.has_sample_ids:
            self._records = in_time_order(self._records, lambda each: self._load(each).time)
        self._next: StoredRecord | None = None

    def dump_through(self, sample: bytes, time: int) -> None:
        """Prints up to and including this sample, unless it has been printed already."""
        while record := self._next or next(self._records, None):
            if record.type == RecordType.SAMPLE and self._load(record).time > time:
                self._next = record
                return
            self._next = None
            self._dump(record)
            if record.data == sample:
                return

    def dump_rest(self) -> None:
        self.dump_through(b"", 2**64)

    def _load(self, record: StoredRecord) -> SampleId:
        self._memory[: len(record.data)] = record.data
        decoder = self._sample.decoder
        if record.type >= RecordType.ATTR:
            return SampleId(cpu=0)
        if record.type != RecordType.SAMPLE:
            decoder.read_sample_id(0)
        elif decoder.read_head(0) < 0:
            return SampleId(event=-1)
        return SampleId(decoder.event, decoder.pid, decoder.tid, decoder.time, decoder.cpu)

    def _dump(self, record: StoredRecord) -> None:
        who, size = self._load(record), len(record.data)
        offset, name = c_hex(record.offset), _NAMES.get(record.type, "UNKNOWN")
        lines = [
            f"\n{offset}@{printable(record.path)} [{size:#x}]: event: {record.type}",
            f".\n. ... raw event: size {size} bytes",
            *_hex_lines(record.data),
            f"\n{self._moment(record, who)}{offset} [{size:#x}]: PERF_RECORD_{name}",
        ]
        self._output.write("\n".join(lines).encode())
        try:
            details = self._details(record, who)
        except struct.error:
            raise CorruptInput(f"{record.path}: the record at {offset} is too short") from None
        self._output.write(f"{details}\n".encode())

    def _moment(self, record: StoredRecord, who: SampleId) -> str:
        if record.type != RecordType.SAMPLE and not self._recording.layouts.has_sample_ids:
            return "-1 -1 "
        parts = ((SampleType.CPU, who.cpu % 2**32), (SampleType.TIME, who.time))
        return "".join(f"{value} " for field, value in parts if field in self._fields)

    def _details(self, stored: StoredRecord, who: SampleId) -> str:
        order, kind, body = self._recording.order, stored.type, stored.data[8:]
        if kind >= RecordType.ATTR:
            return tool_details(kind, body, order)
        if kind == RecordType.SAMPLE:
            return "\n".join(self._sample_lines(who)) if self._sample.read(0) else ""
        misc = self._sample.data.u16_at(4)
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

    def _sample_lines(self, who: SampleId) -> Iterator[str]:
        event, decoder = self._recording.events[who.event], self._sample.decoder
        has_registers = event.attr.sample_type & (SampleType.REGS_USER | SampleType.REGS_INTR)
        machine = self._session.elf_machine if has_registers else 0
        yield from sample_lines(self._sample, event, machine, self._counter_layout)
        tasks, spaces = self._machine.tasks, self._machine.spaces
        task = tasks.find(who.pid, who.tid)
        in_kernel = decoder.mode == CpuMode.KERNEL
        space = self._machine.kernel.space if in_kernel else tasks.spaces[tasks.processes[task]]
        owner = spaces.objects[spaces.find(space, decoder.ip)]
        yield f" ... thread: {printable(tasks.names[task])}:{who.tid}"
        path = shown_path(self._machine.objects[owner]) if owner else "<not found>"
        yield f" ...... dso: {printable(path)}"

    @cached_property
    def _counter_layout(self) -> tuple[int, int]:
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


def _hex_lines(data: bytes) -> Iterator[str]:
    digits, letters = data.hex(" "), data.translate(_DOTTED).decode()
    for at in range(0, len(data), 16):
        yield f".  {at:04x}:  {digits[3 * at : 3 * at + 47]:47}  {letters[at : at + 16]:16}"
