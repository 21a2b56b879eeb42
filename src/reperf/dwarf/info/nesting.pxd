cimport cython
from reperf.base.lists cimport WordList, filled_words
from reperf.base.types cimport *
from reperf.dwarf.info.abbreviations cimport INLINED
from reperf.dwarf.info.entries cimport Entry

@cython.final
cdef class Nesting:
    cdef WordList starts, parents
    cdef I32 add(self, Entry walker) except -1 nogil
    cdef U64 parent(self, U64 offset) except? RARE
