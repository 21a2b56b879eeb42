cimport cython
from libc.string cimport memcpy
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *

cdef I32 SPACE, ZERO, LETTER_A, MOST_DIGITS, SHORT

@cython.final
cdef class TextBuffer:
    cdef bytearray storage
    cdef U8s items
    cdef public I64 size
    cdef inline I64 extend(self, I64 size) except -1 nogil
    cdef I32 grow(self) except -1 nogil
    cdef inline I64 place(self, I64 at, TextTable table, I32 text) except -1 nogil
    cpdef I32 add_byte(self, U8 byte) except -1 nogil
    cpdef I32 add_hex(self, U64 value, I32 width) except -1 nogil
    cpdef I32 add_decimal(self, U64 value, I32 width, U8 padding) except -1 nogil
    cpdef I32 add_text(self, TextTable table, I32 text) except -1 nogil
    cdef I32 add_pairs(self, TextTable heads, IntList numbers, I64 first, TextTable tails, IntList endings) except -1 nogil
    cdef I32 add_part(self, TextBuffer source, I64 start, I64 size) except -1 nogil
    cdef I32 prefetch(self, I64 start, I64 size) except -1 nogil
    cpdef I32 add_bytes(self, bytes text) except -1

@cython.final
cdef class TextTable:
    cdef TextBuffer texts
    cdef WordList starts
    cdef inline I64 size_of(self, I32 text) except -1 nogil
    cdef I32 refuse(self, I32 text) except -1 nogil
    cpdef I32 add(self, bytes text) except -1
