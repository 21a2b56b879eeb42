cimport cython
from reperf.base.borrowed cimport borrowed
from reperf.base.jobs cimport Job
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.dwarf.info.abbreviations cimport Abbreviations
from reperf.dwarf.info.entries cimport Entry
from reperf.dwarf.info.sections cimport Section
from reperf.dwarf.info.unit_walk cimport UnitWalk
from reperf.dwarf.info.units cimport Unit

cdef class Walking(Job):
    cdef I64 size
    cdef Section window
    cdef list walks
    cdef IntList tables
    cdef Entry entry
    cdef I32 run(self) except -1 nogil
    cdef I32 walk(self, UnitWalk walk, I32 table) except -1 nogil

@cython.final
cdef class WalksAhead:
    cdef object pool, groups
    cdef I64 room
    cdef dict started, finished
    cdef UnitWalk take(self, Unit unit)
    cdef I32 start_jobs(self) except -1

cdef bint _can_join(Unit unit, Unit first, Unit last) except -1
