cimport cython
from reperf.base.types cimport *

cdef U32 _FINISHED_ROUND, _COMPRESSED, _COMPRESSED2

@cython.final
@cython.no_gc
cdef class StoredRecord:
    cdef readonly str path
    cdef readonly I64 offset
    cdef readonly U32 type
    cdef readonly bytes data
    cdef U64 time
    cdef I64 number
