cimport cython
from reperf.base.borrowed cimport borrowed
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.machine.spaces cimport AddressSpaces
from reperf.unwind.code_reader cimport UNREADABLE, CodeReader

cdef I32 SYSTEM_CALL, OTHER_CODE, UNKNOWN_CODE

@cython.final
cdef class SystemCalls:
    cdef AddressSpaces spaces
    cdef object open_object, readers
    cdef Interner owners, places
    cdef list codes
    cdef IntList answers
    cdef I32 before(self, I32 space, U64 address) except -1 nogil
    cdef I32 code_of(self, I32 owner) except -1 nogil
    cdef I32 open(self, I32 owner) except -1

@cython.final
cdef class _Code:
    cdef CodeReader reader
    cdef WordList values, masks
    cdef I32 before(self, U64 offset) except -1 nogil
