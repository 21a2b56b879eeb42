cimport cython
from libc.string cimport memcpy, memmove
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *

@cython.final
cdef class Writer:
    cdef U8s memory
    cdef I64 position
    cdef inline I32 check(self, I64 start, I64 size) except -1 nogil
    cdef inline I64 advance(self, I64 size) except -1 nogil
    cdef I32 move(self, I64 start, I64 size) except -1 nogil
    cdef I32 add_word(self, U64 word) except -1 nogil
    cdef I32 add_words(self, WordList words) except -1 nogil
    cdef I32 add_ints(self, IntList ints) except -1 nogil
    cdef I32 set_u16(self, I64 at, U16 value) except -1 nogil
