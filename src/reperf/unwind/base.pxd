cimport cython
from reperf.base.cursor cimport Cursor
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.perfdata.samples cimport ABI_WIDTHS, SampleDecoder

cdef I32 RECORDED, ROOT, STACK_TOO_SMALL, NO_RULE, BINARY_MISSING, NO_REGISTERS, DEPTH_LIMIT
cdef I32 OTHER_STACK, BAD_RETURN_ADDRESS, RETURN_PROBE, NO_FRAME_POINTER, KERNEL_DEPTH_LIMIT
cdef I32 PAGE_ABSENT
cdef I32 RETURN, IN_CALL, GUESSED
cdef I32 KERNEL_MODE, NO_ENTRY
cdef U64 USER_MARKER, LOWEST_MARKER

cdef I32 cause_of_guess(I32 flags, I32 callee_flags, bint callee_is_innermost) except -1 nogil

@cython.final
cdef class UserState:
    cdef public Cursor data
    cdef public I32 space
    cdef public U64 abi, register_mask
    cdef public I64 registers_at, stack_at, stack_size, chain_at, chain_size
    cdef I64 user_chain_at, user_chain_size
    cdef bint is_kernel_thread
    cdef I32 take(self, SampleDecoder sample, I32 space) except -1 nogil
    cdef I32 take_deferred_chain(self, I64 start, I64 size) except -1 nogil
    cdef I64 find_user_chain(self) except -1 nogil
    cpdef bint has_registers(self) except -1 nogil

cdef class Unwinder:
    cdef readonly WordList addresses
    cdef readonly IntList flags
    cdef IntList entries
    cdef readonly object readers
    cdef I32 clear(self) except -1 nogil
    cdef I32 prefetch(self, UserState state) except -1 nogil
    cdef I32 unwind(self, UserState state, I32 max_frames) except -1 nogil
    cdef I32 follow_chain(self, UserState state, I32 max_frames) except -1 nogil
    cdef U64 leaf_caller(self, UserState state, U64 leaf) except? RARE nogil

cdef class DelegatingUnwinder(Unwinder):
    cdef object delegate
    cdef I32 unwind(self, UserState state, I32 max_frames) except -1 nogil
