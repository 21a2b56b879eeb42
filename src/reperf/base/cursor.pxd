cimport cython
from libc.string cimport memcpy
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *

cdef extern from "<endian.h>" nogil:
    U64 be64toh(U64 word)
    U64 le64toh(U64 word)

cdef U64 SIGN_BIT

cdef I64 to_signed(U64 value, I32 size) except? RARE nogil

@cython.final
cdef class Cursor:
    cdef Bytes data
    cdef readonly object source
    cdef readonly str origin
    cdef readonly bint big_endian
    cdef bint is_native
    cdef public I64 position
    cdef I32 overrun(self, I64 at, I64 size) except -1 nogil
    cdef I32 prefetch(self, I64 at, I64 size) except -1 nogil
    cdef inline U64 load(self, I64 at, I32 size) except? RARE nogil
    cpdef U32 u16_at(self, I64 at) except? RARE nogil
    cpdef U32 u32_at(self, I64 at) except? RARE nogil
    cpdef U64 u64_at(self, I64 at) except? RARE nogil
    cdef I32 copy_words(self, I64 at, I64 count, WordList words) except -1 nogil
    cdef I32 copy_ints(self, I64 at, I64 count, IntList ints) except -1 nogil
    cpdef U64 unsigned_at(self, I64 at, I32 size) except? RARE nogil
    cpdef I64 skip(self, U64 size) except -1 nogil
    cpdef I32 u8(self) except -1 nogil
    cpdef U64 read_unsigned(self, I32 size) except? RARE nogil
    cpdef I64 read_signed(self, I32 size) except? RARE nogil
    cpdef U64 uleb(self) except? RARE nogil
    cpdef I64 sleb(self) except? RARE nogil
    cpdef I64 skip_string(self) except -1 nogil
    cpdef bytes take(self, U64 size)
    cpdef bytes string(self)

# A call into another module costs more than the read, so the hottest loops use these.
cdef inline U32 u16_at(Cursor cursor, I64 at) except? RARE nogil:
    cdef U16 value = 0
    if not cursor.is_native or not 0 <= at <= cursor.data.shape[0] - 2:
        return cursor.u16_at(at)
    memcpy(&value, &cursor.data[at], 2)
    return value

cdef inline U32 u32_at(Cursor cursor, I64 at) except? RARE nogil:
    cdef U32 value = 0
    if not cursor.is_native or not 0 <= at <= cursor.data.shape[0] - 4:
        return cursor.u32_at(at)
    memcpy(&value, &cursor.data[at], 4)
    return value

cdef inline U64 u64_at(Cursor cursor, I64 at) except? RARE nogil:
    cdef U64 value = 0
    if not cursor.is_native or not 0 <= at <= cursor.data.shape[0] - 8:
        return cursor.u64_at(at)
    memcpy(&value, &cursor.data[at], 8)
    return value
