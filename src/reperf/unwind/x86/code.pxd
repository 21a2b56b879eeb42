cimport cython
from reperf.base.borrowed cimport borrowed, size_of_list
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.unwind.code_reader cimport CodeReader
from reperf.unwind.x86.instructions cimport TWO_BYTE, Decoder

cdef I32 SP, BP, LOST, COMPARE, PUSH, POP, PUSH_WORD, PUSH_BYTE, PUSHF, POPF
cdef I32 WITH_WORD, WITH_BYTE, XCHG, STORE, LOAD, LEA, POP_TO
cdef I32 RET_AND_POP, RET, LEAVE, CALL, JMP, JMP_SHORT, JCC_SHORT, JCC, LOOP, INDIRECT
cdef I32 ADD, SUB, CMP, CALL_INDIRECT, PUSH_INDIRECT

@cython.final
cdef class Path:
    cdef U64 position
    cdef I32 sp_base, bp_base, intact
    cdef I64 sp_offset, bp_offset
    cdef bint has_called, bp_is_loaded, has_saved, saved_is_loaded
    cdef I32 slot_base, saved_base
    cdef I64 slot_offset, saved_offset
    cdef I32 begin(self, U64 position, I32 intact) except -1 nogil
    cdef I32 branch_from(self, Path other, U64 position) except -1 nogil
    cdef I32 set_bp(self, I32 base, I64 offset, bint is_loaded) except -1 nogil
    cdef I32 point(self, I32 target, I32 source, I64 distance) except -1 nogil
    cdef I32 store_bp(self, I64 distance) except -1 nogil
    cdef I32 load_bp(self, I64 distance) except -1 nogil

@cython.final
cdef class ReturnSearch:
    cdef object arch
    cdef Decoder instruction
    cdef I32 word_size, callee_saved
    cdef list paths
    cdef I64 path_count, steps, least_frame
    cdef Interner joins
    cdef IntList branches, after_calls
    cdef Path found
    cdef bint find_return(self, U64 position, U64 start, U64 end, bint past_calls, I64 steps) except -1 nogil
    cdef bint search(self, U64 position, U64 start, U64 end, bint past_calls, I64 steps, I64 least) except -1 nogil
    cdef bint uses_stack_pointer(self) except -1 nogil
    cdef I64 cfa_offset(self) except -1 nogil
    cdef bint follow(self, Path path, I32 number, U64 start, U64 end, bint past_calls) except -1 nogil
    cdef I32 add_branch(self, Path path, U64 target) except -1 nogil
    cdef bint is_call(self) except -1 nogil
    cdef I32 apply(self, Path path) except -1 nogil
    cdef I32 pop(self, Path path, I32 register) except -1 nogil

cdef bint is_conditional_jump(I32 opcode) except -1 nogil
