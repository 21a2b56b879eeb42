cimport cython
from reperf.base.types cimport *
from reperf.perfdata.samples cimport SampleDecoder
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.sinks.side_records cimport SideRecords
from reperf.profile.sinks.sink cimport Sink

cdef I32 SWITCH, SWITCH_CPU_WIDE, COMM, FORK, EXIT, SWITCH_OUT

@cython.final
cdef class RunningThreads(Sink):
    cdef object name, threads
    cdef set running
    cdef readonly dict counts
    cdef I32 apply(self, SideRecords records, I64 index) except -1
    cdef I32 count(self, SampleBatch batch, I64 first, I64 end) except -1
