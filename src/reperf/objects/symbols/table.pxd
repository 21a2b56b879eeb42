cimport cython
from reperf.base.lists cimport IntList, WordList
from reperf.base.searching cimport SearchTable
from reperf.base.sorting cimport sorted_order
from reperf.base.types cimport *

cdef I32 MAX_OVERLAPS

cpdef WordList translated(WordList addresses, U64 start, U64 size, U64 target, WordList results)

@cython.final
cdef class SymbolTable:
    cdef readonly bint newest_wins
    cdef readonly WordList addresses, sizes, name_places
    cdef readonly IntList traits
    cdef WordList limits
    cdef readonly WordList starts, ends
    cdef IntList order, firsts, outers
    cdef SearchTable search
    cpdef I32 add(self, U64 address, U64 size, U64 limit, U64 name_offset, I32 traits) except -1 nogil
    cdef I32 form_groups(self) except -1 nogil
    cdef U64 end_of(self, I64 group) except? RARE nogil
    cpdef bint has_size(self, I64 group) except -1
    cpdef bint has_aliases(self, I64 group) except -1
    cpdef I32 newest(self, I64 group) except -1 nogil
    cpdef I32 find(self, U64 address) except -2
