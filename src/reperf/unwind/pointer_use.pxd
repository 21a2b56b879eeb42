cimport cython
from reperf.base.types cimport *
from reperf.dwarf.cfi.rules cimport EXPRESSION, GUESS, OFFSET, SIGNAL_FRAME, VAL_EXPRESSION, RuleSet
from reperf.unwind.base cimport OTHER_STACK, ROOT
from reperf.unwind.object_rules cimport NONE, STOP, ObjectRules
from reperf.unwind.rule_cache cimport MISSING, NO_CALL, RuleCache

cdef I32 NOT_YET_KNOWN, KEEPS, MAY_KEEP, NO_BINARY, IS_OUTERMOST, LEAVES, INTERRUPTS, REUSES
cdef I32 NO_FRAME, JUMPS, NON_LOCAL_JUMP

@cython.final
cdef class PointerUse:
    cdef RuleCache cache
    cdef RuleSet rule_set
    cdef I32 word_size, stack_column, pointer_column
    cdef bint frame_record_floats
    cdef I32 find(self, I32 entry) except -1 nogil
    cdef I32 find_in(self, ObjectRules rules, I32 entry, I32 rule) except -1 nogil
    cdef bint has_frame_record(self, I32 rule, I32 saved) except -1 nogil
