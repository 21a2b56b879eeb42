from reperf.base.types cimport *
from reperf.unwind.base cimport (
    LOWEST_MARKER, NO_REGISTERS, NO_RULE, RECORDED, ROOT, Unwinder, UserState,
)
from reperf.unwind.walker cimport Walker

cdef class NativeUnwinder(Unwinder):
    cdef object machine, spaces, open_object
    cdef dict walkers
    cdef Walker walker
    cdef U64 abi, abi_32
    cdef bint has_walker, is_known, has_32_bit_mode
    cdef bint select(self, U64 abi) except -1 nogil
    cdef I32 prefetch(self, UserState state) except -1 nogil
    cdef I32 unwind(self, UserState state, I32 max_frames) except -1 nogil
    cdef I32 follow_chain(self, UserState state, I32 max_frames) except -1 nogil
    cdef U64 leaf_caller(self, UserState state, U64 leaf) except? RARE nogil
