cimport cython
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *

cdef U64 NO_SOURCE, NO_TARGET, CROSSES_2M

cdef U64 with_placement(U64 kind, U64 source, U64 target) except? RARE nogil
cdef U64 key_of(I32 target_frame, U64 kind) except? RARE nogil

@cython.final
cdef class EdgeTable:
    cdef Interner numbers
    cdef readonly IntList source_frames, target_frames
    cdef readonly WordList kinds, sources, targets
    cdef I32 find(self, I32 source_frame, I32 target_frame, U64 kind) except -2 nogil
    cdef I32 intern(self, I32 source_frame, I32 target_frame, U64 kind, U64 source, U64 target) except -1 nogil
