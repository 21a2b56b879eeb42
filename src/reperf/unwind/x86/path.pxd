cimport cython
from reperf.base.types cimport *
from reperf.unwind.x86.instructions cimport (
    ADD, CALL, CMP, COMPARE, INDIRECT, LEA, LEAVE, LOAD, POP, POP_TO, POPF, PUSH, PUSH_BYTE,
    PUSH_INDIRECT, PUSH_WORD, PUSHF, STORE, SUB, WITH_BYTE, WITH_WORD, XCHG, Decoder,
)

cdef I32 SP, BP, LOST

@cython.final
cdef class Path:
    cdef U64 position, pops
    cdef I32 word_size, sp_base, bp_base, intact, pushed
    cdef I64 sp_offset, bp_offset, popped_to, lowest_call, highest_call
    cdef bint has_called, needs_pointer, bp_is_loaded, has_saved, saved_is_loaded
    cdef I32 slot_base, saved_base
    cdef I64 slot_offset, saved_offset
    cdef I32 begin(self, U64 position, I32 intact) except -1 nogil
    cdef I32 branch_from(self, Path other, U64 position) except -1 nogil
    cdef I32 apply(self, Decoder instruction) except -1 nogil
    cdef I32 call(self) except -1 nogil
    cdef bint points_at_stack(self) except -1 nogil
    cdef I32 leave(self) except -1 nogil
    cdef bint has_frame_record(self) except -1 nogil
    cdef I32 set_bp(self, I32 base, I64 offset, bint is_loaded) except -1 nogil
    cdef I32 point(self, I32 target, I32 source, I64 distance) except -1 nogil
    cdef I32 pop(self, I32 register) except -1 nogil
    cdef I32 store_bp(self, I64 distance) except -1 nogil
    cdef I32 load_bp(self, I64 distance) except -1 nogil
