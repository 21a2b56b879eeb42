cimport cython
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.perfdata.samples cimport SampleDecoder
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.sinks.side_records cimport SideRecords

cdef I32 SWITCH, SWITCH_CPU_WIDE, COMM, FORK, EXIT, SWITCH_OUT

@cython.final
cdef class RunningThreads:
    cdef object name, threads
    cdef set running
    cdef readonly object needs
    cdef I32 apply(self, SideRecords records, I64 index) except -1
    cdef I32 count_up_to(self, SampleBatch batch, I64 end, IntList counts) except -1
