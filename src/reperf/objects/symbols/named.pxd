cimport cython
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.objects.symbols.table cimport SymbolTable

@cython.final
cdef class Symbols:
    cdef readonly SymbolTable table
    cdef list texts
    cdef object name_pattern
    cdef WordList bases
    cpdef str name_of(self, I64 group, object demangle)
    cdef I64 text_number(self, I64 entry) except -1
    cpdef str name(self, I64 entry)
