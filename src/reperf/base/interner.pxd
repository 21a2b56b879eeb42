cimport cython
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *

cdef U64 GOLDEN_RATIO

cdef U32 mix(U64 key) noexcept nogil
cdef I32 hash_of(I32 owner, U64 key) noexcept nogil

@cython.final
cdef class Interner:
    cdef readonly IntList owners
    cdef readonly WordList keys
    cdef IntList slots
    cpdef I32 clear(self) except -1 nogil
    cpdef I32 find(self, I32 owner, U64 key) except -2 nogil
    cpdef I32 intern(self, I32 owner, U64 key) except -1 nogil
    cdef inline I32 tag_of(self, I32 bits) noexcept nogil
    cdef inline I32 number_in(self, I64 slot) except -2 nogil
    cdef inline I64 slot_of(self, I32 owner, U64 key) except -1 nogil
    cdef I32 rehash(self, I64 size) except -1 nogil
