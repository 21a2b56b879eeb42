cimport cython
from reperf.base.types cimport *

# ZSTD_inBuffer and ZSTD_outBuffer.
cdef struct ZstdBuffer:
    const U8 *start
    size_t size, position

ctypedef ssize_t (*Decompress)(void *stream, ZstdBuffer *target, ZstdBuffer *packed) noexcept nogil

@cython.final
cdef class ZstdStream:
    cdef object name, memory, module, decompressor, library
    cdef readonly size_t stream_address, function_address
    cdef U8s target
    cdef Bytes packed
    cdef I64 taken, end
    cdef bint holds_bytes
    cdef bint has_more(self) except -1 nogil
    cdef I64 inflate(self, I64 position, I64 end) except -1 nogil
    cdef I64 inflate_by_library(self, I64 position, I64 end) except -1 nogil
