from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch

cdef class Sink:
    cdef public object needs
    cdef readonly bint needs_gil
    cdef I32 add_without_gil(self, SampleBatch batch) except -1 nogil
