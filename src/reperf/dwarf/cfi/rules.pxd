cimport cython
from reperf.dwarf.cfi.expression cimport COLUMNS, Expressions
from reperf.base.interner cimport Interner
from reperf.base.lists cimport WordList
from reperf.base.types cimport *

cdef I32 SAME_VALUE, UNDEFINED, OFFSET, VAL_OFFSET, REGISTER, EXPRESSION, VAL_EXPRESSION
cdef I32 SIGNAL_FRAME, GUESS, BY_CODE, NO_REGISTER, NOT_LISTED
cdef I64 OPERAND_BIAS

cdef U64 column_byte(U64 column) except? RARE nogil
cdef U64 pack_rule(I32 kind, U64 column, I64 operand) except? RARE nogil

@cython.final
cdef class Row:
    cdef WordList register_rules
    cdef public U64 cfa_register, return_column
    cdef public I64 cfa_offset
    cdef I32 cfa_expression, flags, listed
    cpdef I32 clear(self) except -1 nogil
    cdef I32 put(self, U64 column, I32 kind, I64 operand) except -1 nogil
    cdef I32 copy(self, Row other) except -1 nogil

@cython.final
cdef class RuleSet:
    cdef Interner interner
    cdef readonly Expressions expressions
    cpdef I32 add(self, Row row) except -1 nogil
    cdef I32 without_flags(self, I32 rule) except -1 nogil
    cdef I32 without_expressions(self, I32 item) except -2 nogil
    cpdef I32 next_register_rule(self, I32 item) except -2 nogil
    cpdef I32 kind(self, I32 item) except -1 nogil
    cpdef I32 column(self, I32 item) except -1 nogil
    cpdef I64 operand(self, I32 item) except? RARE nogil
    cpdef I32 return_column(self, I32 rule) except -1 nogil
    cpdef I32 flags(self, I32 rule) except -1 nogil
    cpdef I32 register_rule(self, I32 rule, I32 column) except -2 nogil
    cdef bint is_outermost(self, I32 rule) except -1 nogil
