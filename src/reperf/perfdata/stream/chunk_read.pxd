cimport cython
from posix.unistd cimport pread
from reperf.base.jobs cimport Job
from reperf.base.types cimport *

@cython.final
cdef class ArenaFile:
    cdef readonly I32 descriptor
    cdef str name
    cdef object memory
    cdef U8s target
    cpdef I32 read(self, I64 offset, I64 size, I64 position) except -1 nogil

cdef class ChunkRead(Job):
    cdef ArenaFile file
    cdef readonly I64 offset, size, position, verbatim, filled
    cdef I32 run(self) except -1 nogil
