cimport cython
from reperf.base.types cimport *
from reperf.dwarf.cfi.rules cimport OFFSET, RuleSet
from reperf.dwarf.cfi.table cimport CfiTable
from reperf.unwind.code_reader cimport CodeReader

cdef I32 FP, LR, SP, STEP_LIMIT

cdef I64 signed_field(I64 word, I32 shift, I32 bits) noexcept nogil
cdef I64 branch_distance(I64 word) noexcept nogil
cdef bint may_change_frame(I64 word) noexcept nogil

@cython.final
cdef class Bodies:
    cdef CodeReader reader
    cdef RuleSet rule_set
    cdef I32 stack_column
    cdef bint is_arm64
    cdef bint is_empty(self, I32 rule) except -1
    cdef bint describes_epilogue(self, CfiTable table) except -1
    cdef bint confirms(self, I32 rule, U64 offset, U64 start, U64 end) except -1
    cdef bint restores_link(self, I32 rule, I64 word, I64 risen) except -1
    cdef I64 word_at(self, U64 offset) except -1
