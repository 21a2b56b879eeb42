from reperf.base.lists cimport WordList
from reperf.base.types cimport *
from reperf.dwarf.info.abbreviations cimport FUNCTION, Abbreviations
from reperf.dwarf.info.entries cimport Entry
from reperf.dwarf.info.nesting cimport Nesting
from reperf.dwarf.info.scans cimport Scan
from reperf.dwarf.info.sections cimport Section
from reperf.dwarf.info.units cimport Unit

cdef class UnitWalk(Scan):
    cdef Entry entry, given_entry
    cdef Nesting nesting
    cdef WordList functions
    cdef I32 move_to(self, Section window) except -1
    cdef I32 run(self) except -1 nogil
    cdef I32 move_back(self) except -1

cdef UnitWalk walked(Unit unit, Entry entry)
cdef bint is_worth_moving(Unit unit) except -1
