cimport cython
from reperf.base.lists cimport WordList
from reperf.base.types cimport *
from reperf.dwarf.cfi.rules cimport RuleSet
from reperf.dwarf.cfi.table cimport CfiTable
from reperf.unwind.code_reader cimport CodeReader
from reperf.unwind.x86.code cimport CHECK_STEPS, ReturnSearch
from reperf.unwind.x86.records cimport RecordSearch

cdef U64 LONGEST_TAIL

@cython.final
cdef class RuleCheck:
    cdef CodeReader reader
    cdef RuleSet rule_set
    cdef ReturnSearch search
    cdef RecordSearch records
    cdef U64 scratch_registers
    cdef WordList context_loads, context_masks
    cdef I32 entry_rule, stack_pointer, frame_pointer
    cdef bint follows_calls
    cdef bint may_jump(self, CfiTable table) except -1 nogil
    cdef bint may_switch_context(self, U64 offset) except -1 nogil
    cdef bint is_framed(self, I32 rule) except -1 nogil
    cdef bint checks_callers(self, I32 rule) except -1 nogil
    cdef bint agrees_with_code(self, I32 rule, U64 offset, bint exact, U64 start, U64 end) except -1 nogil
