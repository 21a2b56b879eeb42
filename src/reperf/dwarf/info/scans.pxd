cimport cython
from reperf.base.borrowed cimport borrowed, size_of_list
from reperf.base.jobs cimport Job
from reperf.base.types cimport *
from reperf.dwarf.info.sections cimport Section
from reperf.dwarf.info.units cimport Unit

cdef class Scan:
    cdef Unit unit
    cdef Section section
    cdef I64 start, end
    cdef I32 move_to(self, Section window) except -1
    cdef I32 run(self) except -1 nogil
    cdef I32 move_back(self) except -1

cdef class Scanning(Job):
    cdef I64 size
    cdef list scans
    cdef Section section, window
    cdef I32 run(self) except -1 nogil

@cython.final
cdef class ScansAhead:
    cdef object pool, groups
    cdef I64 room
    cdef dict started, finished
    cdef Section borrower
    cdef Scan take(self, Unit unit)
    cdef I32 finish(self, Scanning job) except -1
    cdef I32 end_loan(self) except -1
    cdef I32 start_jobs(self) except -1

cdef bint _can_join(Scan scan, Scan first, Scan last) except -1
