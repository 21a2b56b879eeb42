cimport cython
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.profile.sinks.side_records cimport SideRecords, no_side_records

@cython.final
cdef class PendingSamples:
    cdef readonly IntList positions, deferred_positions, events, threads, spaces, kernel_spaces
    cdef readonly WordList times, periods
    cdef I64 count
    cdef readonly SideRecords side_records
    cpdef I32 clear(self) except -1
    cdef I64 add(self) except -1
