from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

ctypedef uint8_t U8
ctypedef uint16_t U16
ctypedef uint32_t U32
ctypedef uint64_t U64
ctypedef int32_t I32
ctypedef int64_t I64

cdef extern from "<stdint.h>":
    const U64 ALL_BITS "UINT64_MAX"
    const U64 LOW_HALF "((uint64_t)UINT32_MAX)"

cdef extern from *:
    void prefetch_line "__builtin_prefetch" (const void *address) nogil

# The error value of a function that may return any. Returning it without an error takes the GIL.
cdef enum:
    RARE = 2000000011

# Python packs smaller objects into pages that all threads share, where their writes slow each other.
ctypedef U8 Spacing[512]

ctypedef const U8[::1] Bytes
ctypedef U8[::1] U8s
ctypedef I32[::1] I32s
ctypedef U64[::1] U64s
