cimport cython
from reperf.dwarf.info.abbreviations cimport CALL_FILE, CALL_LINE, DISCRIMINATOR, LINE_TABLE
from reperf.dwarf.info.address_maps cimport AddressMaps
from reperf.dwarf.info.entries cimport Entry
from reperf.dwarf.info.functions cimport UNNAMED, Functions
from reperf.dwarf.info.lines cimport FIELD_MASK, LineTable, RowScan
from reperf.dwarf.info.names cimport Names, Strings
from reperf.dwarf.info.scans cimport Scan, ScansAhead
from reperf.dwarf.info.sections cimport Section
from reperf.dwarf.info.unit_index cimport UnitIndex
from reperf.dwarf.info.unit_walk cimport UnitWalk, is_worth_moving, walked
from reperf.dwarf.info.units cimport Unit, UnitList
from reperf.base.lists cimport IntList, WordList, filled_ints
from reperf.base.sorting cimport sorted_order
from reperf.base.types cimport *

@cython.final
cdef class HitUnit:
    cdef Unit main, tree
    cdef I32 function_map

@cython.final
cdef class Addr2Line:
    cdef UnitList units
    cdef UnitIndex index
    cdef AddressMaps maps
    cdef Strings strings
    cdef Entry entry
    cdef Functions functions
    cdef Names names
    cdef object find_split
    cdef readonly object dies
    cdef dict hit_units, line_tables
    cdef I64 unit_bytes, line_bytes
    cdef I32 renew(self) except -1
    cdef I32 prepare(self, HitUnit hit, ScansAhead walks, ScansAhead rows) except -1
    cdef HitUnit hit(self, Unit unit)
    cdef I32 index_functions(self, HitUnit hit, UnitWalk walk) except -1
    cdef LineTable line_table(self, Unit unit)
    cdef LineTable open_line_table(self, Unit unit)
    cdef I32 keep_line_table(self, Unit unit, LineTable table) except -1
    cdef I32 drop_folded_sequences(self, Unit unit, LineTable table) except -1
    cdef I32 innermost_call(self, HitUnit hit, U64 address) except -2
    cdef U64 function_offset(self, HitUnit hit, U64 address) except? RARE
    cdef I32 add_levels(self, HitUnit hit, LineTable table, U64 address, IntList found) except -1
