cimport cython
from reperf.base.lists cimport IntList
from reperf.base.types cimport *

cdef I32 UNKNOWN

@cython.final
cdef class EntryFrames:
    cdef IntList frames
    cdef I64 threads, wanted
    cdef I32 remember(self, I64 index, I32 frame) except -1 nogil
