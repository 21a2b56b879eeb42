cimport cython
from reperf.dwarf.abbreviations cimport CALL_FILE, CALL_LINE, DISCRIMINATOR, LINE_TABLE
from reperf.dwarf.address_maps cimport AddressMaps
from reperf.dwarf.entries cimport Entry
from reperf.dwarf.functions cimport Functions
from reperf.dwarf.lines cimport FIELD_MASK, LineTable
from reperf.dwarf.names cimport Names, Strings
from reperf.dwarf.sections cimport Section
from reperf.dwarf.unit_index cimport UnitIndex
from reperf.dwarf.units cimport Unit, UnitList
from reperf.native.lists cimport IntList, WordList
from reperf.native.sorting cimport sorted_order
from reperf.native.types cimport *

@cython.final
cdef class HitUnit:
    cdef Unit main, tree
    cdef I32 function_map

@cython.final
cdef class Resolver:
    cdef UnitList units
    cdef UnitIndex index
    cdef AddressMaps maps
    cdef Strings strings
    cdef Entry entry
    cdef Functions functions
    cdef Names names
    cdef object find_split
    cdef dict hit_units, line_tables
    cdef I64 unit_bytes, line_bytes
    cdef I32 renew(self) except -1
    cdef HitUnit hit(self, Unit unit)
    cdef LineTable line_table(self, Unit unit)
    cdef I32 innermost_call(self, HitUnit hit, U64 address) except -2
    cdef I32 add_sites(self, HitUnit hit, LineTable table, U64 address, IntList found) except -1
