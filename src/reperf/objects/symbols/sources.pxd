cimport cython
from reperf.base.cursor cimport Cursor
from reperf.base.lists cimport WordList
from reperf.base.types cimport *
from reperf.objects.symbols.table cimport SymbolTable

cdef extern from "<string.h>" nogil:
    const U8 *memchr(const U8 *start, int byte, size_t size)

cdef U64 MAX_KERNEL_SYMBOL
cdef I32 CODE, UNTYPED, GLOBAL, WEAK
cdef I32 STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_GNU_IFUNC, STB_GLOBAL, STB_WEAK
cdef I32 STV_INTERNAL, STV_HIDDEN, SHN_LORESERVE
cdef I32 SPACE, TAB, NEWLINE, LOWER_CASE, USUAL_LINE_SIZE

cdef bint is_assembler_note(Cursor strings, I64 at) except -1

@cython.final
cdef class Lines:
    cdef bytes text
    cdef Bytes data
    cdef I64 position, end, next_line, stop
    cdef bint advance(self) except -1 nogil
    cdef I64 line_end(self) except -1 nogil
    cdef bint skip_blanks(self) except -1 nogil
    cdef U64 hexadecimal(self) except? RARE nogil

cdef I32 add_kallsyms_line(SymbolTable table, Lines lines) except -1 nogil
