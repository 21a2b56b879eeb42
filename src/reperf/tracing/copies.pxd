cimport cython
from reperf.base.interner cimport GOLDEN_RATIO
from reperf.base.lists cimport WordList
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch

@cython.final
cdef class Copies:
    cdef WordList bits, hits, givers
    cdef bint is_copy(self, SampleBatch batch, I64 sample) except -1 nogil
    cdef U64 hash_of(self, SampleBatch batch, I64 sample) except? RARE nogil
