cimport cython
from reperf.dwarf.info.abbreviations cimport FUNCTION, INLINED
from reperf.dwarf.info.address_maps cimport AddressMaps
from reperf.dwarf.info.entries cimport Entry
from reperf.dwarf.info.ranges cimport add_ranges
from reperf.dwarf.info.units cimport Unit
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *

cdef I32 UNNAMED
cdef I64 MAX_KEPT_CALLS

@cython.final
cdef class Functions:
    cdef Entry entry
    cdef AddressMaps maps, call_maps
    cdef Interner decoded
    cdef WordList offsets, call_offsets
    cdef IntList callers, call_names, outermost
    cdef I32 forget_calls(self) except -1
    cdef I32 renew(self) except -1
    cdef I32 index_unit(self, Unit main, Unit unit, WordList functions) except -1
    cdef I32 innermost_call(self, Unit unit, I32 unit_map, U64 address) except -2
    cdef I32 decode(self, Unit unit, U64 offset) except -1
