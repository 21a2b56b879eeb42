cimport cython
from reperf.dwarf.info.constants cimport *
from reperf.dwarf.info.abbreviations cimport *
from reperf.dwarf.info.entries cimport Entry
from reperf.dwarf.info.forms cimport *
from reperf.dwarf.info.sections cimport Section
from reperf.base.lists cimport WordList
from reperf.base.types cimport *

cdef bytes join_path(bytes folder, bytes name)

@cython.final
cdef class DebugSections:
    cdef readonly Section info
    cdef Section strings, line_strings, string_offsets, addresses, ranges, range_lists, lines
    cdef Section locations, location_lists
    cdef Abbreviations abbreviations
    cdef Entry root
    cdef bint is_split
    cdef readonly I32 number
    cdef object open_shared

@cython.final
cdef class UnitList:
    cdef readonly DebugSections sections
    cdef object part
    cdef U64 start, abbreviations_base, strings_base, range_lists_base
    cdef I64 scanned
    cdef WordList offsets
    cdef dict units
    cpdef Unit at(self, U64 offset)
    cdef Unit containing(self, U64 offset)
    cpdef WordList all_offsets(self)
    cdef I32 scan_past(self, U64 offset) except -1

@cython.final
cdef class Unit:
    cdef UnitList siblings
    cdef DebugSections sections
    cdef readonly Layout layout
    cdef readonly I64 offset
    cdef I64 root_offset, end
    cdef I32 table
    cdef readonly bint is_compiled, is_skeleton
    cdef readonly U64 split_id
    cdef U64 language, base_address, strings_base, addresses_base, range_lists_base
    cdef U64 ranges_base, split_ranges_base
    cdef Section addresses, ranges
    cdef I32 read_header(self) except -1
    cdef I32 read_root(self) except -1
    cdef I32 read(self, Entry entry, U64 offset) except -1
    cpdef I32 adopt(self, Unit split) except -1
    cpdef bytes split_path(self)
    cdef bytes string(self, Entry entry, I32 slot)
    cdef U64 address(self, Entry entry, I32 slot) except? RARE
    cdef U64 indexed_address(self, U64 index) except? RARE
    cdef Unit referred_unit(self, Entry entry, I32 slot)
    cdef U64 referred_offset(self, Entry entry, I32 slot) except? RARE
