cimport cython
from reperf.base.lists cimport WordList
from reperf.base.types cimport *
from reperf.dwarf.cfi.rules cimport OFFSET, SIGNAL_FRAME, VAL_EXPRESSION, RuleSet
from reperf.dwarf.cfi.table cimport CfiTable
from reperf.unwind.base cimport ROOT
from reperf.unwind.bodies cimport Bodies
from reperf.unwind.code_reader cimport UNREADABLE, CodeReader
from reperf.unwind.x86.entry cimport EntrySearch
from reperf.unwind.x86.realigned cimport RealignedEpilogue
from reperf.unwind.x86.rule_check cimport RuleCheck

cdef I32 NONE, NOT_CODE, STOP

@cython.final
cdef class ObjectRules:
    cdef object code, arch, other_tables, code_analysis, guesses
    cdef dict go_names
    cdef RealignedEpilogue realigned
    cdef bint is_missing, is_go, is_greenlet, is_opaque, is_data, reads_x86, reads_risc
    cdef bint signals_first, epilogues_first
    cdef RuleSet rule_set
    cdef CfiTable eh_frame, fde_table
    cdef CodeReader reader
    cdef RuleCheck check
    cdef Bodies bodies
    cdef EntrySearch entry_search
    cdef WordList call_values, call_masks
    cdef U64 segment_offset, segment_size, segment_address, fde_start, fde_end
    cdef I32 fde_rows, entry_rule, pointer_guess
    cdef I32 rule_at(self, U64 offset, bint exact) except -2
    cdef I32 quick_rule(self, U64 offset, bint exact) except -2 nogil
    cdef bint follows_call(self, U64 offset) except -1 nogil
    cdef bint in_segment(self, U64 offset) except -1 nogil
    cdef bint enter_segment(self, U64 offset) except -1
    cdef I32 table_rule(self, U64 offset, bint exact) except -2
    cdef I32 quick_table_rule(self, U64 offset) except -2 nogil
    cdef I32 fde_rule(self, CfiTable table, U64 offset) except -2
    cdef bint is_entering_ocaml(self, I32 rule, U64 offset) except -1
    cdef str go_name(self, U64 offset)
    cdef I32 go_rule(self, I32 rule, U64 offset) except -2
    cdef I32 checked_risc_rule(self, I32 rule, U64 offset) except -2
    cdef bint is_in_doubt(self, I32 rule, bint exact) except -1 nogil
    cdef I32 note_fde(self, CfiTable table, U64 offset) except -1 nogil
    cdef bint agrees_with_code(self, I32 rule, U64 offset, bint exact) except -1 nogil
    cdef bint is_overruled(self, I32 rule, U64 offset, bint exact) except -1
