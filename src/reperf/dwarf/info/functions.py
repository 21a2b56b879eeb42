"""Finds the function at an address, and the calls inlined into it.

A unit that is hit gets a map of its functions, and a function that is hit gets a map of its inlined
calls. Both hold offsets of entries; names and lines are read from there when asked for.
"""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, I64, U64
    from reperf.dwarf.info.abbreviations import FUNCTION, INLINED
    from reperf.dwarf.info.address_maps import AddressMaps
    from reperf.dwarf.info.entries import Entry
    from reperf.dwarf.info.ranges import add_ranges
    from reperf.dwarf.info.units import Unit

UNNAMED = -2  # in `call_names`, until the reader of a call has put its name there
MAX_KEPT_CALLS = 400_000  # about 25 MB; past it they are dropped, and decoded again when hit


class Functions:
    """Call `n` is the entry at `call_offsets[n]`, inside call `callers[n]`.

    The function itself counts as the outermost call, whose caller is -1.
    """

    def __init__(self, entry: Entry, maps: AddressMaps) -> None:
        self.entry = entry
        self.maps = maps
        self.offsets = WordList()
        self.forget_calls()

    def forget_calls(self) -> I32:
        self.call_maps = AddressMaps(self.maps.code_start, self.maps.code_end, self.maps.origin)
        self.decoded = Interner()  # numbers the functions as `call_maps` numbers their maps
        self.outermost = IntList()
        self.call_offsets = WordList()
        self.callers = IntList()
        self.call_names = IntList()
        return 0

    def renew(self) -> I32:
        return self.call_maps.renew()

    def index_unit(self, main: Unit, unit: Unit, functions: WordList) -> I32:
        """Returns the number of the unit's map. `functions` are the offsets of their entries.

        gold moves a discarded section to address 0, but keeps each function's offset in it, where
        live code may lie. There, only a function that fills one of the unit's ranges is believed.
        """
        entry: Entry = self.entry
        bounds: WordList = self.maps.bounds
        index: I64
        main.read(entry, main.root_offset)
        add_ranges(main, entry, self.maps, 0)
        doubtful_end: U64 = self.maps.discarded_end
        whole = set()
        if doubtful_end > self.maps.code_start:
            for index in range(0, bounds.count, 2):
                whole.add((bounds.items[index], bounds.items[index + 1]))
        self.maps.abandon()
        for index in range(functions.count):
            unit.read(entry, functions.items[index])
            if add_ranges(unit, entry, self.maps, self.offsets.count):
                self.offsets.append(entry.offset)
        for index in range(0, bounds.count, 2):
            high: U64 = bounds.items[index + 1]
            if high <= doubtful_end and (bounds.items[index], high) not in whole:
                bounds.items[index] = high
        return self.maps.finish(False)

    def innermost_call(self, unit: Unit, unit_map: I32, address: U64) -> I32:
        """-1 if no function covers the address. Valid until the next search."""
        function: I32 = self.maps.find(unit_map, address)
        if function < 0:
            return -1
        number: I32 = self.decoded.find(0, function)
        if number < 0:
            if self.callers.count > MAX_KEPT_CALLS:
                allowance = self.call_maps.allowance
                self.forget_calls()
                self.call_maps.allowance = allowance
            self.outermost.append(self.decode(unit, self.offsets.items[function]))
            number = self.decoded.intern(0, function)
        call: I32 = self.call_maps.find(number, address)
        return call if call >= 0 else self.outermost.items[number]

    def decode(self, unit: Unit, offset: U64) -> I32:
        """Builds the function's map, and returns its outermost call."""
        entry: Entry = self.entry
        outermost: I32 = self.call_offsets.append(offset)
        self.callers.append(-1)
        unit.read(entry, offset)
        entry.claim(outermost + 1)  # an owner is a call's number plus one
        while entry.advance():
            if entry.role == FUNCTION:
                entry.claim(0)  # a nested function is not part of this one
            elif entry.role == INLINED and entry.owner:
                call: I32 = self.call_offsets.append(entry.offset)
                self.callers.append(entry.owner - 1)
                add_ranges(unit, entry, self.call_maps, call)
                entry.claim(call + 1)
        self.call_maps.finish(False)
        self.call_names.resize(self.callers.count, UNNAMED)
        return outermost
