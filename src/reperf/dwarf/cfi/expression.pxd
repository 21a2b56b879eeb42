cimport cython
from reperf.dwarf.cfi cimport constants as dw
from reperf.dwarf.cfi.expression_code cimport MALFORMED
from reperf.base.cursor cimport Cursor, to_signed
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *

cdef I32 COLUMNS, DONE, PAST_STACK_COPY, FAILED, STACK_LIMIT, STEP_LIMIT

@cython.final
cdef class FrameState:
    cdef public WordList registers
    cdef public U64 known, stack_address, word_mask, value, missed
    cdef public Cursor memory
    cdef public I64 stack_start, stack_size, steps_left
    cdef public I32 word_size
    cpdef I32 begin(self, U64 stack_address, I64 stack_start, I64 stack_size) except -1 nogil
    cdef I32 load(self, U64 address, I32 size) except -1 nogil
    cdef I32 assign(self, I32 column, U64 value) except -1 nogil
    cdef I32 forget(self, I32 column) except -1 nogil
    cdef I32 fetch(self, I32 column) except -1 nogil

@cython.final
cdef class Expressions:
    cdef dict numbers
    cdef IntList operations
    cdef WordList operands, stack
    cpdef I32 evaluate(self, I32 number, FrameState state, bint push, U64 pushed) except -1 nogil
    cdef I32 rearrange(self, I32 operation, U64 operand) except -1 nogil

cdef U64 combine(I32 operation, U64 left, U64 right, I32 size) except? RARE nogil
cdef U64 magnitude(U64 value, I32 size) except? RARE nogil
