cimport cython
from reperf.base.borrowed cimport borrowed
from reperf.base.jobs cimport Job
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.session.workers.pending cimport PendingSamples
from reperf.session.workers.worker cimport Worker
from reperf.session.workers.workers cimport Workers

@cython.final
cdef class Shares:
    cdef cython.pymutex lock
    cdef PendingSamples pending
    cdef IntList firsts
    cdef list batches
    cdef I64 taken
    cdef I64 take(self) except -2 nogil

cdef class Decoding(Job):
    cdef Workers workers
    cdef Shares shares
    cdef I32 run(self) except -1 nogil
