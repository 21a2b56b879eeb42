cimport cython
from reperf.base.cursor cimport Cursor
from reperf.base.lists cimport IntList
from reperf.base.types cimport *

cdef I64 SLOT_BITS, SLOT_SIZE, SLOT_COUNT, SCRATCH_START

@cython.final
cdef class Arena:
    cdef readonly Cursor data
    cdef readonly object memory
    cdef IntList slots, waiting
    cdef list free_slots, late_slots, filled
    cdef dict origins
    cdef object block, spill
    cdef readonly object pool
    cdef public bint is_read_late
    cdef public I64 scratch_used
    cpdef I64 start_of(self, I64 chunk) except -1 nogil
    cdef U64 hold(self, I64 chunk, I64 position) except? RARE nogil
    cdef I64 position_of(self, U64 place) except -2 nogil
    cdef I32 prefetch(self, U64 place) except -1 nogil
    cdef I64 claim(self, U64 place) except -1
    cpdef I64 copy_in(self, bytes record) except -1
    cdef bint scratch_is_low(self) except -1
