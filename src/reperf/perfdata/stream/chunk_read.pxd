from posix.unistd cimport pread
from reperf.base.jobs cimport Job
from reperf.base.types cimport *

cdef class ChunkRead(Job):
    cdef I32 descriptor
    cdef str name
    cdef object room
    cdef U8s target
    cdef readonly I64 offset, size
    cdef I32 run(self) except -1 nogil
