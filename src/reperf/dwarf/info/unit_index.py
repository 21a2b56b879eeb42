"""Finds the unit that covers an address, without decoding any."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import WordList
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.dwarf.info.address_maps import AddressMaps
    from reperf.dwarf.info.entries import Entry
    from reperf.dwarf.info.ranges import add_ranges
    from reperf.dwarf.info.sections import Section
    from reperf.dwarf.info.units import Unit, UnitList


class UnitIndex:
    """Asks `.debug_aranges`, then the root entries of the units that it omits, such as clang's.

    Where several units claim one copy of a function, the first wins: the linker kept its code.
    """

    def __init__(self, units: UnitList, aranges: Section, maps: AddressMaps) -> None:
        self.units = units
        self.maps = maps
        self.offsets = Interner()
        self.listed = self.read_list(aranges)
        self.unlisted = -1

    def find(self, address: U64) -> I32:
        """A number for `unit`, or -1."""
        number: I32 = self.maps.find(self.listed, address)
        if number >= 0 or not self.maps.is_code(address):
            return number
        if self.unlisted < 0:
            self.unlisted = self.read_roots()
        return self.maps.find(self.unlisted, address)

    def unit(self, number: I32) -> Unit:
        return self.units.at(self.offsets.keys.items[number])

    def read_list(self, section: Section) -> I32:
        while section.position < section.length():
            start: I64 = section.position
            end: I64 = section.enter_record()
            if end == section.position:
                continue
            version: I32 = section.read_unsigned(2)
            number: I32 = self.offsets.intern(0, section.read_unsigned(section.offset_size))
            size: I32 = section.u8()
            if version != 2 or size not in (4, 8) or section.u8() != 0:
                raise section.damage("a list of address ranges has a bad header")
            section.skip((start - section.position) & (2 * size - 1))
            # A discarded range can look like the pair of zeros that ends the list, so read on.
            while section.position + 2 * size <= end:
                low: U64 = section.read_unsigned(size)
                self.maps.add(low, (low + section.read_unsigned(size)) & ALL_BITS, number)
            section.seek(end)
        return self.maps.finish(True)

    def read_roots(self) -> I32:
        offsets: WordList = self.units.all_offsets()
        root: Entry = self.units.sections.root
        index: I64
        for index in range(offsets.count):
            offset: U64 = offsets.items[index]
            if self.offsets.find(0, offset) < 0:
                unit: Unit = Unit(self.units, offset, is_for_root=True)
                unit.read(root, unit.root_offset)
                add_ranges(unit, root, self.maps, self.offsets.intern(0, offset))
        return self.maps.finish(True)
