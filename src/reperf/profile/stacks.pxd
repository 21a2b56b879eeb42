cimport cython
from reperf.base.interner cimport GOLDEN_RATIO
from reperf.base.lists cimport IntList, filled_ints
from reperf.base.prefetch cimport prefetch_int
from reperf.base.types cimport *

@cython.final
cdef class StackTable:
    cdef I64 count, hashed
    cdef IntList links, slots
    cpdef inline I32 caller(self, I64 stack) except -1 nogil
    cpdef inline I32 frame(self, I64 stack) except? -2 nogil
    cdef inline I32 find(self, I32 caller, I32 frame) except -1 nogil
    cdef I32 find_all(self, IntList callers, IntList frames, I64 count) except -1 nogil
    cpdef I32 push(self, I32 caller, I32 frame) except -1 nogil
    cdef I32 push_all(self, I32 stack, IntList frames, I64 outermost, I64 innermost) except -1 nogil
    cdef inline I32 prefetch(self, I32 caller, I32 frame) except -1 nogil
    cdef inline bint is_call(self, I64 stack, I32 caller, I32 frame) except -1 nogil
    cdef inline I64 home_of(self, I32 caller, I32 frame) except -1 nogil
    cdef inline I64 slot_of(self, I32 caller, I32 frame) except -1 nogil
    cdef I32 rehash(self) except -1 nogil
    cpdef I32 list_frames(self, I32 stack, IntList frames) except -1 nogil
