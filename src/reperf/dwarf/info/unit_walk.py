"""One walk over all the entries of a unit. In a large program, that is most of naming's work."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.lists import WordList
    from reperf.base.types import I32
    from reperf.dwarf.info.abbreviations import FUNCTION
    from reperf.dwarf.info.entries import Entry
    from reperf.dwarf.info.nesting import Nesting
    from reperf.dwarf.info.units import Unit


class UnitWalk:
    """`functions` has the offset of each function's entry that gives addresses."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.nesting = Nesting()
        self.functions = WordList()

    def run(self, entry: Entry) -> I32:
        """`entry` has just read the unit's root."""
        while entry.skim():  # a function can be defined at any depth
            self.nesting.add(entry)
            if entry.role == FUNCTION and entry.has_addresses:
                self.functions.append(entry.offset)
        return 0


def walked(unit: Unit, entry: Entry) -> UnitWalk:
    walk: UnitWalk = UnitWalk(unit)
    unit.read(entry, unit.root_offset)
    walk.run(entry)
    return walk
