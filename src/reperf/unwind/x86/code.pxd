from reperf.base.borrowed cimport borrowed, size_of_list
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.unwind.code_reader cimport CodeReader
from reperf.unwind.x86.instructions cimport Decoder
from reperf.unwind.x86.path cimport LOADED, LOST, SP, Path

cdef I64 CHECK_STEPS

cdef class ReturnSearch:
    cdef object arch, ends_function
    cdef Decoder instruction
    cdef I32 word_size, callee_saved, scratch
    cdef bint passes_tables
    cdef list paths
    cdef I64 path_count, steps, least_frame
    cdef Interner joins
    cdef IntList branches, after_calls
    cdef Path found
    cdef bint find_return(self, U64 position, U64 start, U64 end, bint past_calls, I64 steps) except -1 nogil
    cdef I32 begin(self, U64 position, I64 least_frame) except -1 nogil
    cdef bint search(self, U64 start, U64 end, bint past_calls, I64 steps) except -1 nogil
    cdef bint never_returns(self, Path path) except -1 nogil
    cdef bint uses_stack_pointer(self) except -1 nogil
    cdef I64 cfa_offset(self) except -1 nogil
    cdef bint follow(self, Path path, I32 number, U64 start, U64 end, bint past_calls) except -1 nogil
    cdef bint take_instruction(self, Path path) except -1 nogil
    cdef bint is_tail_call(self, Path path) except -1 nogil
    cdef bint take_return(self, Path path) except -1 nogil
    cdef bint is_sound_return(self, Path path) except -1 nogil
    cdef I32 add_branch(self, Path path, U64 target) except -1 nogil
