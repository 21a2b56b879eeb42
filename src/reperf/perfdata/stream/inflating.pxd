cimport cython
from reperf.base.jobs cimport Job
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.perfdata.stream.zstd_stream cimport ZstdStream

cdef I64 MAX_INFLATED_RECORD, INFLATED_ALLOWANCE, MAX_INFLATED_RATIO, ROUND_END

@cython.final
cdef class Inflater:
    cdef object name
    cdef ZstdStream stream
    cdef IntList sizes
    cdef I64 next_payload, packed_size, inflated_size, size_before_record
    cdef bint is_sound
    cdef bint has_more(self) except -1 nogil
    cdef I64 step(self, I64 position, I64 end) except -2 nogil
    cdef I32 check_limits(self) except -1 nogil

cdef class Inflating(Job):
    cdef Inflater inflater
    cdef readonly I64 chunk, position, end
    cdef IntList sizes
    cdef WordList packed_sizes
    cdef readonly bint is_last
    cdef I32 run(self) except -1 nogil
