cimport cython
from reperf.base.lists cimport IntList, filled_ints
from reperf.base.types cimport *
from reperf.profile.call_stacks cimport CallStacks
from reperf.profile.totals cimport Totals

cdef I32 GUESSED, SLICE_BITS

@cython.final
cdef class RowFolder:
    cdef readonly object profile
    cdef CallStacks stacks
    cdef readonly IntList events, groups, leaves
    cdef IntList roots, nodes
    cpdef I32 node_of(self, I32 thread, I32 stack, I32 stop) except -1

cpdef I32 span_number(I32 first, I32 count) except -1
