cimport cython
from reperf.native.interner cimport Interner
from reperf.native.lists cimport IntList
from reperf.native.types cimport *
from reperf.profile.batch cimport SampleBatch

@cython.final
cdef class Contexts:
    cdef Interner numbers
    cdef bint by_cpu
    cdef readonly IntList events, threads, cpus
    cdef I32 intern(self, SampleBatch batch, I64 sample) except -1 nogil
