cimport cython
from reperf.branches.contexts cimport Contexts
from reperf.native.interner cimport Interner
from reperf.native.lists cimport IntList, WordList
from reperf.native.types cimport *
from reperf.profile.batch cimport SampleBatch

@cython.final
cdef class Tally:
    cdef Interner pairs
    cdef WordList counts
    cdef I32 add(self, I32 owner, U64 key) except -1 nogil

@cython.final
cdef class BranchTotals:
    cdef readonly Contexts contexts
    cdef U64 kept_flags
    cdef Tally tally
