cimport cython
from reperf.base.types cimport *

cdef str MARGIN, GAP
cdef I64 LONGEST_PREFIX, PARTS_AT_ONCE, MOST_AMOUNTS

@cython.final
cdef class GraphText:
    cdef bint has_caller_rows, relative, counts
    cdef object total, style, print_limit, min_period
    cdef dict amounts
    cdef list pending
    cdef I32 take_pending(self, list[str] parts) except -1
    cdef list children(self, node)
    cdef I32 plan(self, parent, list children, str prefix, U64 whole, I64 room) except -1
    cdef str amount(self, node, U64 whole)
