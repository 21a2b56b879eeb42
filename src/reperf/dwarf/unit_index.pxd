cimport cython
from reperf.dwarf.address_maps cimport AddressMaps
from reperf.dwarf.entries cimport Entry
from reperf.dwarf.ranges cimport add_ranges
from reperf.dwarf.sections cimport Section
from reperf.dwarf.units cimport Unit, UnitList
from reperf.native.interner cimport Interner
from reperf.native.lists cimport WordList
from reperf.native.types cimport *

cdef U64 ALL_BITS

@cython.final
cdef class UnitIndex:
    cdef UnitList units
    cdef AddressMaps maps
    cdef Interner offsets
    cdef I32 listed, unlisted
    cdef I32 find(self, U64 address) except -2
    cdef Unit unit(self, I32 number)
    cdef I32 read_list(self, Section section) except -1
    cdef I32 read_roots(self) except -1
