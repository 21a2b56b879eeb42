cimport cython
from reperf.native.interner cimport Interner
from reperf.native.lists cimport IntList, WordList
from reperf.native.types cimport *
from reperf.profile.batch cimport SampleBatch

cdef U64 KIND_BITS, PREDICTION_BITS, PREDICTED_BIT

@cython.final
cdef class Edges:
    cdef Interner numbers
    cdef IntList latest
    cdef readonly IntList source_frames, target_frames
    cdef readonly WordList sources, targets, kinds
    cdef I32 intern(self, SampleBatch batch, I64 entry) except -1 nogil

@cython.final
cdef class Contexts:
    cdef Interner numbers
    cdef bint by_cpu
    cdef readonly IntList events, threads, cpus
    cdef I32 intern(self, SampleBatch batch, I64 sample) except -1 nogil
