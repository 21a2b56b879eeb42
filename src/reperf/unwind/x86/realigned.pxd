cimport cython
from reperf.base.types cimport *
from reperf.dwarf.cfi cimport constants as dw
from reperf.dwarf.cfi.rules cimport EXPRESSION, VAL_OFFSET, RuleSet
from reperf.unwind.code_reader cimport CodeReader
from reperf.unwind.x86.instructions cimport LEA, LEAVE, POP, Decoder
from reperf.unwind.x86.path cimport BP, SP

@cython.final
cdef class RealignedEpilogue:
    cdef RuleSet rule_set
    cdef Decoder instruction
    cdef I32 stack_pointer, frame_pointer, word_size
    cdef bint has_popped_pointer(self, I32 rule, U64 offset) except -1
    cdef bint leaves_next(self, U64 offset) except -1
