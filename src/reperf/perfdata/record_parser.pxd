cimport cython
from reperf.base.cursor cimport Cursor, to_signed, u16_at, u32_at
from reperf.base.types cimport *
from reperf.perfdata.layouts cimport SampleLayouts
from reperf.perfdata.samples cimport SampleDecoder

cdef I32 MMAP, MMAP2, COMM, FORK, EXIT
cdef I64 _PID_AT, _TID_AT, _TASK_TID_AT

@cython.final
cdef class RecordParser:
    cdef Cursor data
    cdef SampleDecoder ids
    cdef str order
    cdef bytes bytes_at(self, I64 position)
    cdef SampleDecoder owner_of(self, I64 position)
    cpdef object record_at(self, I64 position)
