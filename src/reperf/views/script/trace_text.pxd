cimport cython
from reperf.base.byte_strings cimport ByteStrings
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList
from reperf.base.text_buffer cimport TextBuffer, TextTable
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch

cdef I64 MOST_KEPT_BYTES

@cython.final
cdef class TraceText:
    cdef object session, kernel_symbol
    cdef ByteStrings records
    cdef Interner seen
    cdef TextTable texts
    cdef IntList sample_texts
    cdef I64 kept_bytes
    cdef I32 forget(self) except -1
    cdef I32 begin(self, SampleBatch batch) except -1
    cdef I32 prepare(self, SampleBatch batch, I64 sample) except -1
    cdef I32 add(self, TextBuffer out, I64 sample) except -1 nogil
