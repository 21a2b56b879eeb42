cimport cython
from reperf.base.lists cimport WordList
from reperf.base.types cimport *
from reperf.dwarf.info.abbreviations cimport INLINED
from reperf.dwarf.info.entries cimport Entry
from reperf.dwarf.info.units cimport Unit

@cython.final
cdef class Nesting:
    cdef Unit unit
    cdef WordList starts, parents
    cdef I32 add(self, Entry walker) except -1
    cdef U64 parent(self, U64 offset) except? RARE
