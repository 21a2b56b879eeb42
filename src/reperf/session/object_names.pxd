cimport cython
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *

@cython.final
cdef class ObjectNames:
    cdef I32 owner
    cdef I64 taken, step
    cdef object code
    cdef bint wants_chains, wants_lines, is_damaged
    cdef WordList offsets, shown_offsets
    cdef IntList symbols, starts, names, files, lines, discriminators
    cdef list strings
    cdef dict functions
    cpdef I64 unasked(self) except -1
    cdef I32 add_functions(self, IntList symbols) except -1
    cdef I32 recognise_entries(self, WordList offsets, WordList shown, IntList symbols) except -1
