cimport cython
from reperf.dwarf.info.forms cimport FIXED, IMPLICIT, MEANING_SHIFT, SIZE_SHIFT, SLOT_SHIFT, UNUSED, Layout
from reperf.dwarf.info.sections cimport Section, next_byte, next_uleb
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *

cdef I32 IGNORED, UNIT, FUNCTION, INLINED, NAMESPACE, TYPE
cdef I32 NAME, LINKAGE_NAME, ORIGIN, LOW_PC, HIGH_PC, RANGES, ENTRY_PC
cdef I32 CALL_FILE, CALL_LINE, DISCRIMINATOR, LINE_TABLE, LANGUAGE, FOLDER
cdef I32 STRINGS_BASE, ADDRESSES_BASE, RANGE_LISTS_BASE, SPLIT_RANGES_BASE, SPLIT_NAME, SPLIT_ID
cdef I32 SLOT_COUNT
cdef U64 HAS_CHILDREN, HAS_ADDRESSES, FIXED_SIZE_SHIFT, NO_FIXED_SIZE
cdef bytes ROLE_TABLE
cdef bytearray SLOT_TABLE

@cython.final
cdef class Abbreviations:
    cdef Section section
    cdef Interner tables, odd_codes
    cdef WordList programs
    cdef IntList starts, run_firsts, run_sizes, whole_sizes, odd_starts
    cdef I64 bytes_read
    cdef I32 table(self, U64 offset, Layout layout) except -1
    cdef I32 find(self, I32 table, U64 code, Layout layout) except -2 nogil
    cdef I32 read_whole(self, I32 table, Layout layout) except -1
    cdef bint can_copy(self, I32 table, I64 most) except -1
    cdef I64 end_of(self, I32 table) except -1
    cdef Abbreviations copy_of(self, I32 table)
    cdef I32 lookup(self, I32 table, U64 code) except -2 nogil
    cdef I32 read_table(self, I32 table, U64 last_code, Layout layout) except -1
    cdef U64 read_attributes(self, I32 role, Layout layout) except? RARE
