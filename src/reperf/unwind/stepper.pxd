cimport cython
from reperf.dwarf.cfi.expression cimport COLUMNS, DONE, FAILED, PAST_STACK_COPY, FrameState
from reperf.dwarf.cfi.rules cimport (
    BY_CODE, EXPRESSION, OFFSET, GUESS, REGISTER, VAL_EXPRESSION, VAL_OFFSET,
    SIGNAL_FRAME, UNDEFINED, RuleSet,
)
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *

cdef U64 FARTHEST_FRAME, CALL_ALIGNMENT, RECORD_SIZE

@cython.final
cdef class Stepper:
    cdef RuleSet rule_set
    cdef FrameState state
    cdef IntList changed
    cdef WordList new_values
    cdef I32 stack_column, pointer_column, rule_flags
    cdef U64 cfa_bias, cfa, return_address
    cdef bint frame_record_floats, stack_pointer_is_rough
    cdef I32 find_return_address(self, I32 rule) except -1 nogil
    cdef I32 step(self, I32 rule) except -1 nogil
    cdef I32 find_cfa(self, I32 rule) except -1 nogil
    cdef I32 recover(self, I32 register_rule) except -1 nogil
    cdef I32 restore_registers(self, I32 rule) except -1 nogil
    cdef I32 cause_of(self, I32 status) except -1 nogil
