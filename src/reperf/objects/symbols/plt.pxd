cimport cython
from reperf.base.cursor cimport Cursor
from reperf.base.interner cimport Interner
from reperf.base.types cimport *

@cython.final
cdef class _Targets:
    cdef object file, function_at, strings
    cdef I32 word_size
    cdef I64 symbols_index
    cdef Interner slots
    cdef dict names
    cdef Cursor symbols
    cdef I32 add_slot(self, U64 address) except -1
    cdef I32 read_relocations(self, table) except -1
    cdef str target_of(self, table, Cursor rows, I64 at)
    cdef str symbol_name(self, table, I64 symbol)
    cdef Cursor cursor_on(self, section)
