from reperf.dwarf.info.constants cimport *
from reperf.dwarf.info.abbreviations cimport ENTRY_PC, HIGH_PC, LOW_PC, RANGES
from reperf.dwarf.info.address_maps cimport AddressMaps
from reperf.dwarf.info.entries cimport Entry
from reperf.dwarf.info.forms cimport CONSTANT, LIST_INDEX
from reperf.dwarf.info.sections cimport Section, next_byte, next_uleb
from reperf.dwarf.info.units cimport Unit
from reperf.base.types cimport *

cdef bint add_ranges(Unit unit, Entry entry, AddressMaps maps, I32 value) except -1
cdef I32 add_pairs(Unit unit, U64 offset, bint opens_unit, AddressMaps maps, I32 value) except -1
cdef I32 add_range_list(Unit unit, U64 offset, AddressMaps maps, I32 value) except -1
