cimport cython
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.profile.frames cimport FrameTable
from reperf.profile.projection cimport Projection
from reperf.profile.stacks cimport StackTable
from reperf.profile.totals cimport Totals

cdef I32 GUESSED

@cython.final
cdef class CallStacks:
    cdef readonly Projection projection
    cdef Totals totals
    cdef FrameTable frames
    cdef IntList stop_calls
    cpdef I32 node_of(self, I32 stack, I32 stop, I32 root) except -1 nogil
    cpdef bint has_guess(self, I32 stack) except -1
