from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.sinks.sink cimport Sink
from reperf.tracing.copies cimport Copies
from reperf.tracing.threads cimport TracedThreads

cdef I32 MAX_CPUS
cdef U64 BRIEF

cdef class TraceSink(Sink):
    cdef readonly object session
    cdef readonly TracedThreads threads
    cdef IntList kinds
    cdef Copies copies
    cdef list gaps
    cdef U64 next_gap, lost_until, last_told
    cdef WordList cpus_told
    cdef I32 pass_gaps(self, U64 time) except -1 nogil
    cdef bint may_span_loss(self, U64 start, U64 end) except -1 nogil
    cdef bint has_lost_since(self, I32 cpu, U64 time) except -1 nogil
    cdef I32 add_samples(self, SampleBatch batch, I64 first, I64 end) except -1 nogil
    cdef I32 add_sample(self, SampleBatch batch, I64 sample, I32 kind) except -1 nogil
    cdef I32 refuse_cpu(self, I32 cpu) except -1 nogil
