cimport cython
from reperf.base.lists cimport WordList
from reperf.base.types cimport *

cdef I32 FIXED, ULEB, SLEB, STRING, BLOCK, IMPLICIT, INDIRECT
cdef I32 UNUSED, CONSTANT, ADDRESS, ADDRESS_INDEX, LIST_INDEX
cdef I32 UNIT_REFERENCE, SECTION_REFERENCE, SHARED_REFERENCE
cdef I32 INLINE_STRING, STRING_OFFSET, LINE_STRING_OFFSET, SHARED_STRING, STRING_INDEX
cdef I32 SLOT_SHIFT, MEANING_SHIFT, SIZE_SHIFT
cdef U64 FORMS_PER_BLOCK, FIRST_GNU_FORM

@cython.final
cdef class Layout:
    cdef readonly I32 version, address_size, offset_size
    cdef WordList steps
    cdef U64 step(self, U64 form) except? 0 nogil

cpdef Layout layout_of(I32 version, I32 address_size, I32 offset_size)
