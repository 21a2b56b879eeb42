"""The texts that the less common fields of `script` have for their values."""

import time
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from reperf.perfdata.constants import CpuMode, Misc, RecordType
from reperf.perfdata.fields import data_source
from reperf.perfdata.fields.registers import register_name
from reperf.perfdata.records import Cgroup, Record
from reperf.perfdata.run_features import reference_time
from reperf.profile.sinks.batch import SampleBatch
from reperf.session.session import Session
from reperf.text import printable
from reperf.views.script.fields import Fields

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


class SampleView:
    """What a field's `text` is given, besides the value."""

    def __init__(self, session: Session, options: "ScriptOptions", fields: list[Fields]) -> None:
        """`fields` are those of each event."""
        self.session = session
        self.options = options
        self.fields = fields
        self.batch = SampleBatch(session.recording.arena.data)
        self._cgroups: dict[int, str] = {}

    def learn_cgroups(self, records: Iterable[Record]) -> None:
        for record in records:
            if isinstance(record.body, Cgroup):
                self._cgroups[record.body.id] = printable(record.body.path)

    def misc_letters(self, header: int) -> str:
        letters = [letter for bit, letter in _MISC_LETTERS.get(header >> 16, ()) if header & bit]
        return "".join([_MODE_LETTERS.get(header & Misc.CPU_MODE_MASK, ""), *letters]).ljust(6)

    def time_of_day(self, seconds: int) -> str:
        """The caller has added the fraction of `clock_offset`."""
        return time.strftime("%F %H:%M:%S.", time.localtime(seconds + self.clock_offset // 10**9))

    @cached_property
    def clock_offset(self) -> int:
        _, time_of_day, reference = reference_time(self.session.recording)
        return time_of_day - reference

    def source(self, source: int) -> str:
        return f"{source:16x} {data_source.description(source)}"

    def cgroup(self, cgroup: int) -> str:
        return f" {self._cgroups.get(cgroup, 'unknown')}"

    def register(self, bit: int) -> str:
        return f"{register_name(self.session.elf_machine, bit):>5}:0x"

    def page_size(self, size: int) -> str:
        return f" {data_source.page_size(size)}"

    @cached_property
    def instructions(self) -> "InstructionText":
        from reperf.views.script.instruction_text import InstructionText

        return InstructionText(self)
