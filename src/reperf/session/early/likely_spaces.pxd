cimport cython
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.perfdata.samples cimport SampleDecoder
from reperf.session.workers.pending cimport PendingSamples

cdef I32 NO_GUESS, LONGEST_WAIT

@cython.final
cdef class LikelySpaces:
    cdef Interner pids
    cdef IntList spaces, changes, waits
    cdef readonly I64 guesses
    cdef I32 add(self, I32 space, I32 earlier, LikelySpaces before) except -1
    cdef I32 space_of(self, I32 pid) except -1 nogil

cdef U64 key_of(I32 pid) except? RARE nogil
