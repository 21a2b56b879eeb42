from reperf.base.borrowed cimport borrowed, size_of_list
from reperf.base.jobs cimport Job
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.sinks.sink cimport Sink

cdef class Feeding(Job):
    cdef Sink sink
    cdef list batches
    cdef I32 run(self) except -1 nogil
