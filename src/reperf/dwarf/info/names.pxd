cimport cython
from reperf.dwarf.info.abbreviations cimport FUNCTION, LINKAGE_NAME, NAME, NAMESPACE, ORIGIN
from reperf.dwarf.info.entries cimport Entry
from reperf.dwarf.info.nesting cimport Nesting
from reperf.dwarf.info.unit_walk cimport UnitWalk, walked
from reperf.dwarf.info.units cimport Unit
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList
from reperf.base.types cimport *

cdef I32 MAX_REFERENCES, MAX_SCOPES
cdef I64 MAX_TEXT

@cython.final
cdef class Strings:
    cdef readonly list texts
    cdef dict numbers
    cdef str origin
    cdef I64 size
    cdef I32 number(self, bytes text) except -2

@cython.final
cdef class Names:
    cdef Strings strings
    cdef Entry entry, walker
    cdef Interner named
    cdef IntList numbers
    cdef dict nestings
    cdef UnitWalk latest
    cdef Unit declaring_unit
    cdef bytes linkage_name
    cdef I32 number(self, Unit unit, Entry call) except -2
    cdef bytes full_name(self, Unit unit, U64 offset, bint has_scopes)
    cdef bytes plain_name(self, Unit unit, U64 offset)
    cdef Nesting nesting_of(self, Unit unit)
    cdef bytes qualified(self, bytes name)
