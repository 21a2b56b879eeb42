cimport cython
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.stacks cimport StackTable

cdef I64 LOOKAHEAD
cdef I32 NO_SAMPLE

@cython.final
cdef class StackFinder:
    cdef IntList donors, shared, next_joiners, first_joiners, samples, callers, frames
    cdef I32 find(self, SampleBatch batch, StackTable table) except -1 nogil
    cdef I32 plan(self, SampleBatch batch) except -1 nogil
    cdef I32 join(self, SampleBatch batch, I32 depth) except -1 nogil
    cdef inline I32 go_on(self, SampleBatch batch, I32 sample) except -1 nogil
    cdef I32 step(self, SampleBatch batch, StackTable table) except -1 nogil

cdef I32 depth_of(SampleBatch batch, I64 sample) except -1 nogil
cdef I32 shared_depth(SampleBatch batch, I64 one, I64 other) except -1 nogil
cdef I32 add_new_stacks(SampleBatch batch, StackTable table) except -1 nogil
