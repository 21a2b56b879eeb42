cimport cython
from reperf.base.lists cimport IntList, WordList, filled_ints
from reperf.base.types cimport *

@cython.final
cdef class SearchTable:
    cdef WordList values
    cdef IntList firsts
    cdef U64 lowest, last_bucket
    cdef I32 shift
    cdef inline I64 bucket_of(self, U64 value) noexcept nogil
    cpdef I64 count_at_most(self, U64 value) except -1 nogil
