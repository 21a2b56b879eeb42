from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.sinks.sink cimport Sink
from reperf.tracing.copies cimport Copies
from reperf.tracing.threads cimport TracedThreads

cdef I32 MAX_CPUS

cdef class TraceSink(Sink):
    cdef readonly object session
    cdef readonly TracedThreads threads
    cdef IntList kinds
    cdef Copies copies
    cdef I32 add_samples(self, SampleBatch batch, I64 first, I64 end) except -1 nogil
    cdef I32 add_sample(self, SampleBatch batch, I64 sample, I32 kind) except -1 nogil
    cdef I32 refuse_cpu(self, I32 cpu) except -1 nogil
