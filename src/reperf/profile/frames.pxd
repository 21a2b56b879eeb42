cimport cython
from reperf.base.interner cimport Interner
from reperf.base.types cimport *

cdef I32 FLAG_BITS, RETURN

@cython.final
cdef class FrameTable:
    cdef Interner numbers
    cpdef I32 intern(self, I32 owner, U64 offset, I32 flags) except -1 nogil
    cpdef I32 find(self, I32 owner, U64 offset, I32 flags) except -2 nogil
    cpdef I32 object_of(self, I32 frame) except -1 nogil
    cpdef I32 flags_of(self, I32 frame) except -1 nogil
    cpdef U64 offset_of(self, I32 frame) except? RARE nogil
    cpdef U64 code_offset_of(self, I32 frame) except? RARE nogil
