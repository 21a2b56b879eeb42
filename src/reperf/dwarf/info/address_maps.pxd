cimport cython
from reperf.base.lists cimport IntList, WordList
from reperf.base.sorting cimport sorted_order
from reperf.base.types cimport *

cdef I64 MAX_RANGES, SMALL_MAP

@cython.final
cdef class AddressMaps:
    cdef U64 code_start, code_end, discarded_end
    cdef str origin
    cdef I64 allowance
    cdef WordList bounds, starts
    cdef IntList pending, values, firsts, small_order, ranks, unpainted
    cdef bint is_code(self, U64 address) except -1 nogil
    cdef I32 renew(self) except -1
    cdef I32 abandon(self) except -1
    cdef I32 add(self, U64 low, U64 high, I32 value) except -1
    cdef I32 finish(self, bint first_wins) except -1
    cdef I32 paint(self, bint first_wins) except -1
    cdef IntList sorted_bounds(self)
    cdef I64 next_unpainted(self, I64 segment) except -1
    cdef I32 find(self, I32 number, U64 address) except -2
