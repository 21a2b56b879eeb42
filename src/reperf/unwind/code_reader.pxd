cimport cython
from posix.unistd cimport pread
from reperf.base.lists cimport WordList
from reperf.base.types cimport *

cdef I32 UNREADABLE
cdef U64 WINDOW_SIZE, LARGEST_WINDOW, WINDOW_LEAD

@cython.final
cdef class CodeReader:
    cdef object binary, open_readers
    cdef U8s window
    cdef U64 start, size, file_size
    cdef I32 descriptor
    cdef bint can_be_opened
    cdef I32 byte(self, U64 offset) except -1 nogil
    cdef bint has_any(self, U64 start, U64 end, WordList values, WordList masks) except -1 nogil
    cdef bint ends_with(self, U64 last, WordList values, WordList masks) except -1 nogil
    cdef I32 load(self, U64 start, U64 size) except -1 nogil

@cython.final
cdef class CodeReaders:
    cdef public object running_shape
    cdef public I64 round_number
    cdef object _readers, _open
