"""Applies the filters, judging each thread and each address once."""

from __future__ import annotations

import cython

from reperf.machine.machine import Machine
from reperf.session.filters import Filters, disjoint

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.machine.spaces import AddressSpaces
    from reperf.machine.tasks import TaskTable


class Selector:
    def __init__(self, filters: Filters, ranges: list[tuple[int, int]], machine: Machine) -> None:
        self.filters = filters
        self.machine = machine
        self.spaces: AddressSpaces = machine.spaces
        ranges = disjoint(ranges)
        self.range_starts = WordList([start for start, _ in ranges])
        self.range_ends = WordList([end for _, end in ranges])
        cpus = range(max(filters.cpus, default=-1) + 1)
        self.kept_cpus = IntList([cpu in filters.cpus for cpu in cpus])
        self.judges_threads = bool(filters.comms or filters.pids or filters.tids)
        self.judges_addresses = bool(filters.dsos or filters.symbols)
        judges = filters.cpus or self.judges_threads or self.judges_addresses
        self.keeps_all = not judges and ranges == [(0, ALL_BITS)]
        self.tasks: TaskTable = machine.tasks
        self.start_afresh()

    def start_afresh(self) -> None:
        """Once the machine has forgotten, the numbers of threads and objects mean others."""
        self.times_forgotten = self.tasks.times_forgotten
        self.kept_threads = IntList()
        self.addresses = Interner()
        self.kept_addresses = IntList()

    def is_in_scope(self, time: U64, cpu: I32) -> bool:
        """Whether a sample counts at all. One that other filters drop is still in the totals."""
        if self.kept_cpus.count and not (
            0 <= cpu < self.kept_cpus.count and self.kept_cpus.items[cpu]
        ):
            return False
        index: I64
        for index in range(self.range_starts.count):
            if self.range_starts.items[index] <= time <= self.range_ends.items[index]:
                return True
        return False

    def keeps_thread(self, thread: I32) -> bool:
        if not self.judges_threads:
            return True
        if self.times_forgotten != self.tasks.times_forgotten:
            self.start_afresh()
        while self.kept_threads.count <= thread:
            unjudged = self.tasks.threads[self.kept_threads.count]
            self.kept_threads.append(self.filters.keeps_thread(unjudged))
        return self.kept_threads.items[thread] != 0

    def keeps_address(self, space: I32, address: U64) -> bool:
        if not self.judges_addresses:
            return True
        if self.times_forgotten != self.tasks.times_forgotten:
            self.start_afresh()
        mapping: I32 = self.spaces.find(space, address)
        owner: I32 = self.spaces.objects.items[mapping]
        offset: U64 = self.spaces.offset_of(mapping, address)
        number: I32 = self.addresses.intern(owner, offset)
        if number == self.kept_addresses.count:
            self.kept_addresses.append(self._keeps_offset(owner, offset))
        return self.kept_addresses.items[number] != 0

    def _keeps_offset(self, owner: int, offset: int) -> bool:
        self.machine.learn_build_ids()
        if not self.filters.keeps_object(self.machine.objects[owner]):
            return False
        if not self.filters.symbols:
            return True
        symbol = self.machine.code(owner).function_at(offset)
        name, start, _ = symbol or ("", offset, 0)
        return (name or f"{start:#018x}") in self.filters.symbols
