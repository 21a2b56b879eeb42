cimport cython
from reperf.base.interner cimport GOLDEN_RATIO
from reperf.base.lists cimport IntList, WordList, filled_ints, filled_words
from reperf.base.prefetch cimport prefetch_int
from reperf.base.types cimport *

cdef I64 PERIOD, SAMPLES, WEIGHTS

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

@cython.final
cdef class StackWeights:
    cdef readonly StackTable table
    cdef WordList weights
    cpdef inline U64 period(self, I64 stack) except? 77 nogil
    cpdef inline U64 samples(self, I64 stack) except? 77 nogil
    cpdef I32 weigh(self, I64 stack, U64 period, U64 samples) except -1 nogil
    cpdef I32 accumulate(self) except -1 nogil
