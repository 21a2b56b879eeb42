"""Takes most mapping records without making a Python object of them.

Thousands of short processes map the same few files, and much data that hides no code. Whatever
else a record might mean is left to `Machine.apply`.
"""

from __future__ import annotations

import cython

from reperf.machine.mapped_files import Placement
from reperf.machine.object_table import ObjectTable
from reperf.perfdata.constants import CpuMode, Misc
from reperf.perfdata.notes import Notes
from reperf.perfdata.records import PROT_EXEC, PROT_INJECTED, Mmap, Record

if not cython.compiled:
    from reperf.base.cursor import Cursor, to_signed, u16_at, u32_at, u64_at
    from reperf.base.types import ALL_BITS, I32, I64, LOW_HALF, U64
    from reperf.machine.lost_mappings import MappingActivity
    from reperf.machine.spaces import AddressSpaces
    from reperf.machine.tasks import TaskTable

PROT_CODE = PROT_EXEC | PROT_INJECTED | 0x4000  # simpleperf marks JIT code with the last
MODE_MASK = int(Misc.CPU_MODE_MASK)
USER_MODE = int(CpuMode.USER)
# Where the fields of an MMAP2 record lie. Those from the offset on say what is mapped.
PID_AT, TID_AT, START_AT, SIZE_AT, OFFSET_AT, PROTECTION_AT, PATH_AT = 8, 12, 16, 24, 32, 64, 72


def text_end(data: Cursor, start: I64, limit: I64) -> I64:
    """Where its NUL is, or else `limit`."""
    while start < limit and data.data[start]:
        start += 1
    return start


class KnownMappings:
    def __init__(
        self,
        tasks: TaskTable,
        spaces: AddressSpaces,
        activity: MappingActivity,
        table: ObjectTable,
        notes: Notes,
    ) -> None:
        self.tasks = tasks
        self.spaces = spaces
        self.activity = activity
        self.table = table
        self.notes = notes
        self.placements: dict[tuple[int, bool, bytes], Placement] = {}
        self.changes = 0

    def forget(self) -> None:
        self.placements.clear()

    def remember(self, record: Record, mapping: Mmap, placement: Placement) -> None:
        """For an MMAP2 record of code, whose like will always be placed in the same way."""
        self.catch_up()
        data: Cursor = Cursor(record.data, "a mapping")
        self.placements[self.key_of(data, 0, record.misc, mapping.start, len(data))] = placement

    def take(self, data: Cursor, at: I64, time: U64, maps_data: cython.bint) -> cython.bint:
        """Applies the MMAP2 record at `at`, if it is one of those that it can."""
        misc: I32 = u16_at(data, at + 4)
        record_end: I64 = at + u16_at(data, at + 6)
        if misc & MODE_MASK != USER_MODE or record_end < at + PATH_AT or not time:
            return False
        start: U64 = u64_at(data, at + START_AT)
        end: U64 = start + min(u64_at(data, at + SIZE_AT), ALL_BITS - start)
        pid: I32 = to_signed(u32_at(data, at + PID_AT), 4)
        task: I32 = self.tasks.find(pid, to_signed(u32_at(data, at + TID_AT), 4))
        process: I32 = self.tasks.processes.items[task]
        space: I32 = self.tasks.spaces.items[process]
        if self.spaces.reaches_into(space, start, end):
            return False
        if not u32_at(data, at + PROTECTION_AT) & PROT_CODE:
            if not maps_data:
                self.activity.add(process, time, False)
            return not maps_data
        self.catch_up()
        placement = self.placements.get(self.key_of(data, at, misc, start, record_end))
        if placement is None:
            return False
        owner, offset, processes, _ = placement
        if processes is not None:
            processes.add(process)
        self.activity.add(process, time, True)
        self.tasks.spaces.items[process] = self.spaces.add(space, start, end, offset, owner)
        return True

    def key_of(
        self, data: Cursor, at: I64, misc: I32, start: U64, record_end: I64
    ) -> tuple[int, bool, bytes]:
        """A low address tells a 32-bit vdso from the other."""
        end: I64 = text_end(data, at + PATH_AT, record_end)
        return misc, start <= LOW_HALF, bytes(data.source[at + OFFSET_AT : end])

    def catch_up(self) -> I32:
        """A note of the recorder's, or a replaced file, may change what a path stands for."""
        changes: I64 = self.table.times_disowned + self.notes.file_count
        if changes != self.changes:
            self.changes = changes
            self.forget()
        return 0
