cimport cython
from reperf.base.cursor cimport Cursor
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.dwarf.info.names cimport Strings
from reperf.objects.symbols.sources cimport CODE, GLOBAL
from reperf.objects.symbols.table cimport SymbolTable

cdef I64 NAME_OFFSET, PCSP, PCFILE, PCLN, NPCDATA, CU_OFFSET, START_LINE
cdef I64 PCDATA_INLINE_INDEX, FUNCDATA_INLINE_TREE
cdef I64 MAX_INLINE_DEPTH, TREES_TO_CHECK, MAX_VALUE

@cython.final
cdef class Pclntab:
    cdef object file, module, gofunc, call_layout
    cdef Cursor cursor
    cdef I32 version, word_size, entry_size
    cdef I64 functab, pctab, pcdata_offset
    cdef U64 instruction_size
    cdef WordList starts
    cdef Strings strings
    cdef dict numbers, tree_pages, known_start_lines
    cdef I64 fields(self, I64 function) except -1
    cdef I64 value_at(self, U64 table, U64 distance) except? -2
    cdef U64 inline_table(self, I64 fields) except? RARE
    cdef object inline_tree(self, I64 fields)
    cdef I32 string_number(self, I64 position) except -2
    cdef I32 file_number(self, I64 fields, U64 distance) except -2
