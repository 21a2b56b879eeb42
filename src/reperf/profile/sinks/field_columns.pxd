cimport cython
from reperf.base.byte_strings cimport ByteStrings
from reperf.base.cursor cimport to_signed, u32_at, u64_at
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch

cdef I32 ABSENT, UNSIGNED, SIGNED, FIXED, TAIL, DYNAMIC, RELATIVE
cdef U64 SIGN_OF_INT32
cdef I64 KIND, OFFSET, SIZE, IS_TEXT, STRIDE

@cython.final
cdef class FieldColumn:
    cdef readonly ByteStrings strings
    cdef readonly WordList values
    cdef readonly IntList present
    cdef IntList layouts, shortcuts
    cdef I64 size
    cpdef I64 number(self, SampleBatch batch, I64 sample) except? RARE nogil
    cpdef U64 word(self, SampleBatch batch, I64 sample) except? RARE nogil
    cdef I32 int32(self, SampleBatch batch, I64 sample) except? RARE nogil
    cdef U64 other_word(self, SampleBatch batch, I64 sample) except? RARE nogil
    cdef inline I64 find(self, SampleBatch batch, I64 sample) except -2 nogil
