cimport cython
from reperf.dwarf.info.abbreviations cimport (
    FIXED_SIZE_SHIFT, HAS_ADDRESSES, HAS_CHILDREN, IGNORED, NO_FIXED_SIZE, SLOT_COUNT, Abbreviations,
)
from reperf.dwarf.info.forms cimport *
from reperf.dwarf.info.sections cimport Section, next_uleb
from reperf.base.lists cimport IntList, WordList, filled_ints, filled_words
from reperf.base.types cimport *

cdef I32 MAX_NESTING

@cython.final
cdef class Entry:
    cdef Section info
    cdef Abbreviations abbreviations
    cdef Layout layout
    cdef I32 table, role, present, depth
    cdef I64 offset, following, end
    cdef bint has_children, has_addresses
    cdef U64 owner, run_first, run_size
    cdef WordList values, owners
    cdef IntList meanings
    cdef I32 attach(self, Section info, Abbreviations abbreviations, I32 table, Layout layout, I64 end) except -1
    cdef I32 read(self, U64 offset) except -1 nogil
    cdef bint advance(self) except -1 nogil
    cdef I32 claim(self, U64 owner) except -1 nogil
    cdef bint has(self, I32 slot) except -1 nogil
    cdef U64 constant(self, I32 slot) except? RARE
    cdef bint skim(self) except -1 nogil
    cdef inline bint move_on(self, bint wants_values) except -1 nogil
    cdef inline I32 decode(self, bint wants_values) except -1 nogil
    cdef inline I32 run_steps(self, I64 first, I64 count, bint wants_values) except -1 nogil
    cdef I32 read_value(self, Section section, U64 step) except -1 nogil
