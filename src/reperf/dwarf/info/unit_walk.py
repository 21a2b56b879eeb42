"""One walk over all the entries of a unit. In a large program, that is most of naming's work."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.lists import WordList
    from reperf.base.types import I32
    from reperf.dwarf.info.abbreviations import FUNCTION, Abbreviations
    from reperf.dwarf.info.entries import Entry
    from reperf.dwarf.info.nesting import Nesting
    from reperf.dwarf.info.scans import Scan
    from reperf.dwarf.info.sections import Section
    from reperf.dwarf.info.units import Unit

SMALLEST_MOVED = 8 << 10  # the size of a unit that is worth an Entry of its own


class UnitWalk(Scan):
    """`functions` has the offset of each function's entry that gives addresses."""

    def __init__(self, unit: Unit, entry: Entry) -> None:
        Scan.__init__(self, unit, unit.sections.info, unit.offset, unit.end)
        self.entry = self.given_entry = entry
        self.nesting = Nesting()
        self.functions = WordList()

    def move_to(self, window: Section) -> I32:
        abbreviations: Abbreviations = self.unit.sections.abbreviations.copy_of(self.unit.table)
        self.entry = Entry()
        return self.entry.attach(window, abbreviations, 0, self.unit.layout, self.end)

    def run(self) -> I32:
        self.entry.read(self.unit.root_offset)
        while self.entry.skim():  # a function can be defined at any depth
            self.nesting.add(self.entry)
            if self.entry.role == FUNCTION and self.entry.has_addresses:
                self.functions.append(self.entry.offset)
        return 0

    def move_back(self) -> I32:
        self.entry = self.given_entry
        return 0


def walked(unit: Unit, entry: Entry) -> UnitWalk:
    walk: UnitWalk = UnitWalk(unit, entry)
    unit.read(entry, unit.root_offset)
    walk.run()
    return walk


def is_worth_moving(unit: Unit) -> cython.bint:
    """Another thread needs a copy of the abbreviations, which must be smaller than the unit."""
    size = unit.end - unit.offset
    return size >= SMALLEST_MOVED and unit.sections.abbreviations.can_copy(unit.table, size)
