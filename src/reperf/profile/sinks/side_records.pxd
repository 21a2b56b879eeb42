cimport cython
from reperf.base.cursor cimport u16_at, u32_at, u64_at
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.perfdata.record_parser cimport RecordParser
from reperf.perfdata.samples cimport SampleDecoder

@cython.final
cdef class SideRecords:
    cdef readonly IntList following, threads
    cdef IntList positions
    cdef bytearray copies
    cdef RecordParser parser
    cdef I32 add(self, I64 following, I32 thread, bytes record) except -1
    cdef I32 keep_samples(self, IntList kept) except -1
    cdef I32 type_of(self, I64 index) except -1
    cdef I32 misc_of(self, I64 index) except -1
    cdef U64 first_word(self, I64 index) except? RARE
    cdef SampleDecoder sample_id(self, I64 index)
    cpdef bytes bytes_of(self, I64 index)
    cpdef object record(self, I64 index)
