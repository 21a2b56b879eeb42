cimport cython
from reperf.base.types cimport *
from reperf.unwind.x86.instructions cimport (
    ADD, AND, CALL, CMP, COMPARE, INDIRECT, LEA, LEAVE, LOAD, POP, POP_TO, POPF, PUSH, PUSH_BYTE,
    PUSH_INDIRECT, PUSH_WORD, PUSHF, STORE, SUB, WITH_BYTE, WITH_WORD, XCHG, Decoder,
)

cdef I32 SP, BP, LOST, LOADED, ARGUMENT_REACH

@cython.final
cdef class Path:
    cdef U64 position, pops
    cdef I32 word_size, sp_base, bp_base, intact, pushed
    cdef I64 sp_offset, bp_offset, popped_to, lowest_call, highest_call
    cdef bint has_called, needs_pointer, bp_is_loaded, has_saved, saved_is_loaded
    cdef I32 slot_base, saved_base
    cdef I64 slot_offset, saved_offset
    cdef bint is_realigned, has_spilled
    cdef I32 copy_register, spill_base, spilled_base, source_base
    cdef I64 copy_offset, spill_offset, spilled_offset, source_offset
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
    cdef I32 realign(self) except -1 nogil
    cdef bint is_old_stack(self, I32 register) except -1 nogil
    cdef I32 spill(self, I32 register, I64 distance) except -1 nogil
    cdef I32 load_sp(self, I32 base, I64 distance) except -1 nogil
    cdef I32 store_bp(self, I64 distance) except -1 nogil
    cdef I32 load_bp(self, I64 distance) except -1 nogil
