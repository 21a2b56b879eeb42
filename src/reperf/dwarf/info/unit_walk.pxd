cimport cython
from reperf.base.lists cimport WordList
from reperf.base.types cimport *
from reperf.dwarf.info.abbreviations cimport FUNCTION
from reperf.dwarf.info.entries cimport Entry
from reperf.dwarf.info.nesting cimport Nesting
from reperf.dwarf.info.units cimport Unit

@cython.final
cdef class UnitWalk:
    cdef Unit unit
    cdef Nesting nesting
    cdef WordList functions
    cdef I32 run(self, Entry entry) except -1 nogil

cdef UnitWalk walked(Unit unit, Entry entry)
