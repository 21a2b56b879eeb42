cimport cython
from reperf.base.cursor cimport Cursor, u16_at, u32_at, u64_at
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.perfdata.layouts cimport SampleLayouts
from reperf.perfdata.record_parser cimport RecordParser
from reperf.perfdata.samples cimport SampleDecoder

@cython.final
cdef class SideRecords:
    cdef readonly IntList following, threads
    cdef IntList positions
    cdef RecordParser parser
    cdef I32 keep_samples(self, IntList kept) except -1
    cdef I32 type_of(self, I64 index) except -1
    cdef I32 misc_of(self, I64 index) except -1
    cdef U64 first_word(self, I64 index) except? RARE
    cdef SampleDecoder sample_id(self, I64 index)
    cpdef bytes bytes_of(self, I64 index)
    cpdef object record(self, I64 index)

@cython.final
cdef class RecordCopier:
    cdef RecordParser parser
    cdef IntList following, threads, positions
    cdef bytearray copies
    cdef I32 start(self) except -1
    cdef I32 add(self, I64 position, I32 thread, I64 following) except -1
    cdef SideRecords take(self)

cdef SideRecords no_side_records()
