"""One sample at a time, for the fields of `script` that are formatted anew for each."""

import time
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from reperf.perfdata.constants import CpuMode, Misc, RecordType, SampleType
from reperf.perfdata.fields import data_source
from reperf.perfdata.fields.registers import register_name
from reperf.perfdata.records import Cgroup, Record
from reperf.perfdata.run_features import reference_time
from reperf.perfdata.sample_record import Registers, SampleRecord
from reperf.profile.sinks.batch import SampleBatch
from reperf.session.session import Session
from reperf.text import printable
from reperf.views.script.fields import FIELDS, Fields, Place

if TYPE_CHECKING:
    from reperf.views.script.instruction_text import InstructionText
    from reperf.views.script.sample_text import ScriptOptions

_MODE_LETTERS: dict[int, str] = {
    CpuMode.KERNEL: "K",
    CpuMode.USER: "U",
    CpuMode.HYPERVISOR: "H",
    CpuMode.GUEST_KERNEL: "G",
    CpuMode.GUEST_USER: "g",
}
_SWITCH_LETTERS = ((Misc.SWITCH_OUT, "S"), (Misc.SWITCH_OUT_PREEMPT, "p"))
_MISC_LETTERS: dict[int, Sequence[tuple[int, str]]] = {
    RecordType.MMAP: [(Misc.MMAP_DATA, "M")],
    RecordType.MMAP2: [(Misc.MMAP_DATA, "M")],
    RecordType.COMM: [(Misc.COMM_EXEC, "E")],
    RecordType.SWITCH: _SWITCH_LETTERS,
    RecordType.SWITCH_CPU_WIDE: _SWITCH_LETTERS,
}


def registers_text(registers: Registers | None, machine: int) -> str:
    values = registers.values.items() if registers else ()
    return "".join(f"{register_name(machine, bit):>5}:{value:#x} " for bit, value in values)


class SampleView:
    """What a field's `text` is given. Before the time, it may stand for another kind of record."""

    def __init__(self, session: Session, options: "ScriptOptions", fields: list[Fields]) -> None:
        """`fields` are those of each event."""
        self.session = session
        self.options = options
        self.record: SampleRecord = SampleRecord(session.recording.arena.data, session.recording)
        self.value: Callable[[int], int] = self.record.value
        self.batch = SampleBatch(self.record.data)
        self.index = self.event = self.time = self.misc = 0
        self.type: int = RecordType.SAMPLE
        self._fields = fields
        self._formats = [
            [
                (field.place, field.text)
                for name, field in FIELDS.items()
                if name in own and field.text
            ]
            for own in fields
        ]
        self._cgroups: dict[int, str] = {}
        self._describe = cache(data_source.description)
        self._widest_source = 0

    def begin(self, batch: SampleBatch) -> None:
        self.batch = batch
        for record in batch.side_records.of_type(RecordType.CGROUP):
            if isinstance(record.body, Cgroup):
                self._cgroups[record.body.id] = printable(record.body.path)

    def move_to(self, index: int) -> None:
        self.record.read(self.batch.positions[index])
        self.index, self.event, self.time = index, self.batch.events[index], self.batch.times[index]
        self.type, self.misc = RecordType.SAMPLE, self.record.misc

    def texts(self, index: int) -> list[str]:
        """What a sample of the batch has in each `Place`."""
        self.move_to(index)
        texts = [""] * len(Place)
        for place, text in self._formats[self.event]:
            texts[place] += text(self)
        return texts

    def before_time(self, record: Record) -> str:
        self.type, self.misc, self.time = record.type, record.misc, record.sample_id.time
        formats = self._formats[record.sample_id.event]
        return "".join(text(self) for place, text in formats if place is Place.BEFORE_TIME)

    @property
    def fields(self) -> Fields:
        return self._fields[self.event]

    def misc_letters(self) -> str:
        letters = [letter for bit, letter in _MISC_LETTERS.get(self.type, ()) if self.misc & bit]
        return "".join([_MODE_LETTERS.get(self.misc & Misc.CPU_MODE_MASK, ""), *letters]).ljust(6)

    def time_of_day(self) -> str:
        seconds, fraction = divmod(self.time + self._clock_offset, 10**9)
        date = time.strftime("%F %H:%M:%S", time.localtime(seconds))
        return (
            f"{date}.{fraction:09} "
            if self.options.nanoseconds
            else f"{date}.{fraction // 1000:06} "
        )

    @cached_property
    def _clock_offset(self) -> int:
        _, time_of_day, reference = reference_time(self.session.recording)
        return time_of_day - reference

    def data_source(self) -> str:
        """As in perf, the column is as wide as the widest text so far."""
        source = self.value(SampleType.DATA_SRC)
        text = f"{source:16x} {self._describe(source)}"
        self._widest_source = max(self._widest_source, len(text))
        return text.ljust(self._widest_source)

    def cgroup(self) -> str:
        return f" {self._cgroups.get(self.value(SampleType.CGROUP), 'unknown')}"

    def registers(self, registers: Registers | None) -> str:
        if registers is None:
            return ""
        return f" ABI:{registers.abi} {registers_text(registers, self.session.elf_machine)}"

    def page_size(self, field: SampleType) -> str:
        return f" {data_source.page_size(self.value(field))}"

    @cached_property
    def instructions(self) -> "InstructionText":
        from reperf.views.script.instruction_text import InstructionText

        return InstructionText(self)
