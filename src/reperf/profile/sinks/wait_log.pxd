cimport cython
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.sinks.field_columns cimport FieldColumn
from reperf.profile.sinks.sink cimport Sink

@cython.final
cdef class WaitLog(Sink):
    cdef readonly I32 waiting_event, wake_up_event
    cdef FieldColumn woken, flags
    cdef readonly IntList samples, leaves, threads, kinds, wakers, waker_flags
    cdef readonly WordList starts, wake_times, ends
    cdef readonly dict exits, forks
    cdef list misc_words
    cdef IntList value_sets, wake_up_samples, wake_up_tids, wake_up_flags
    cdef WordList wake_up_times
    cdef I64 sample_count
    cdef I32 match_wake_ups(self, IntList tids) except -1
    cdef I32 add_waker(self, I32 sample, U64 time, I32 flags) except -1
