cimport cython
from reperf.dwarf.cfi cimport constants as dw
from reperf.dwarf.cfi.index cimport EntryReader, FrameIndex
from reperf.dwarf.cfi.rules cimport (
    EXPRESSION, OFFSET, REGISTER, VAL_EXPRESSION, VAL_OFFSET, SAME_VALUE,
    SIGNAL_FRAME, UNDEFINED, Row, RuleSet, column_byte,
)
from reperf.base.borrowed cimport borrowed, size_of_list
from reperf.base.cursor cimport Cursor, to_signed
from reperf.base.lists cimport IntList, WordList, filled_ints, filled_words
from reperf.base.types cimport *

cdef I32 INLINE_OPERAND
cdef I64 STATE_LIMIT, FACTOR_LIMIT, FDE_SIZE_LIMIT, REGISTER_RULE_LIMIT

@cython.final
cdef class CfiTable:
    cdef FrameIndex index
    cdef RuleSet rule_set
    cdef EntryReader reader
    cdef Cursor cursor
    cdef IntList first_rows, row_ends, rules
    cdef WordList row_starts, cfa_registers
    cdef Row row, initial
    cdef list remembered
    cdef I64 depth, fde
    cdef U64 location, seen_cfa_registers
    cpdef I32 rule_at(self, U64 address) except -2
    cdef I32 quick_rule(self, U64 address) except -2 nogil
    cdef I32 rule_in(self, I64 entry, U64 address) except -2 nogil
    cdef I32 row_count(self) except -1 nogil
    cdef I32 decode(self, I64 entry) except -1 nogil
    cdef I32 run(self, I64 end, bint in_fde) except -1 nogil
    cdef I32 advance(self, U64 delta, bint in_fde) except -1 nogil
    cdef I32 move_to(self, U64 location, bint in_fde) except -1 nogil
    cdef I32 define_register(self, I32 opcode) except -1 nogil
    cdef I32 define_cfa(self, I32 opcode) except -1 nogil
    cdef I32 restore(self, U64 column) except -1 nogil
    cdef I32 remember_state(self) except -1 nogil
    cdef I32 restore_state(self) except -1 nogil
    cdef I64 read_offset(self, bint is_signed, I64 factor) except? RARE nogil
    cdef I32 read_expression(self) except -1 nogil

# Without the GIL an exception cannot be caught, but it can be dropped. `rule_at` meets it again.
cdef inline I32 decode_quietly(CfiTable table, I64 entry) except -1 nogil:
    try:
        table.decode(entry)
    finally:
        return 0
