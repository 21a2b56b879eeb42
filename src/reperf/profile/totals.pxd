cimport cython
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, WordList
from reperf.base.prefetch cimport prefetch_int, prefetch_word
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch

cdef I64 LOOKAHEAD

@cython.final
cdef class Totals:
    cdef readonly IntList events, threads, value_sets, stops, leaves, stacks
    cdef readonly WordList samples, periods
    cdef Interner contexts, others
    cdef IntList first_rows, row_contexts, other_rows, thread_contexts
    cdef inline I32 context_of(self, I32 thread, U64 setting) except -1 nogil
    cdef inline I32 row_of(self, I32 context, I32 leaf, I32 stack) except -1 nogil
    cpdef I32 add(self, I32 event, I32 thread, I32 value_set, I32 stop, I32 leaf, I32 stack, U64 samples, U64 period) except -1 nogil
    cdef I32 prefetch(self, SampleBatch batch, I64 sample) except -1 nogil
    cdef I32 add_sample(self, SampleBatch batch, I64 sample, I32 leaf, I32 stack) except -1 nogil
