cimport cython
from reperf.base.cursor cimport Cursor, u16_at, u32_at
from reperf.base.types cimport *
from reperf.perfdata.layouts cimport SampleLayouts
from reperf.perfdata.samples cimport SampleDecoder

@cython.final
cdef class RecordParser:
    cdef Cursor data
    cdef SampleDecoder ids
    cdef str order
    cdef bytes bytes_at(self, I64 position)
    cpdef object record_at(self, I64 position)
