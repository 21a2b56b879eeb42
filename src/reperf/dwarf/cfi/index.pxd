cimport cython
from reperf.dwarf.cfi cimport constants as dw
from reperf.base.cursor cimport Cursor
from reperf.base.lists cimport IntList, WordList
from reperf.base.searching cimport SearchTable
from reperf.base.sorting cimport sorted_order
from reperf.base.types cimport *

cdef U64 LONG_FORMAT
cdef I32 FORMAT_BITS, BASE_BITS
cdef I64 CIE_SIZE_LIMIT, DAMAGE_LIMIT

@cython.final
cdef class EntryReader:
    cdef Cursor cursor
    cdef bint is_eh_frame, is_cie, has_augmentation_data, is_signal_frame
    cdef U64 section_address, word_mask, code_alignment, return_column, start, size
    cdef I32 word_size, address_size, pointer_encoding, segment_size
    cdef I64 end, cie_pointer, cie_offset, cie_instructions, cie_end, data_alignment
    cdef I32 fail(self, str problem, U64 number=*) except -1 nogil
    cdef I32 read_header(self, I64 offset) except -1 nogil
    cdef I32 read_cie(self, I64 offset) except -1 nogil
    cdef I32 read_augmentation(self, I64 letters) except -1 nogil
    cdef I32 read_fde(self) except -1 nogil
    cdef U64 read_encoded(self, I32 encoding) except? RARE nogil
    cdef U64 read_address(self) except? RARE nogil

@cython.final
cdef class FrameIndex:
    cdef readonly object section
    cdef readonly WordList starts, ends
    cdef IntList offsets
    cdef SearchTable search
    cdef readonly object damage
    cdef I32 scan(self, EntryReader reader, bint has_code_at_zero) except -1
    cpdef I64 find(self, U64 address) except -2 nogil
