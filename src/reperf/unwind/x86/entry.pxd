cimport cython
from reperf.base.borrowed cimport borrowed, size_of_list
from reperf.base.interner cimport Interner
from reperf.base.types cimport *
from reperf.unwind.code_reader cimport CodeReader
from reperf.unwind.x86.instructions cimport LEA, Decoder
from reperf.unwind.x86.path cimport BP, SP, Path

cdef I32 PROLOGUE_STEPS, FUNCTION_STEPS, HAS_RECORD, UNKNOWN_SIZE, LARGEST_SIZE

@cython.final
cdef class EntrySearch:
    cdef object arch
    cdef Decoder instruction
    cdef I32 word_size
    cdef list branches
    cdef I64 branch_count, steps, highest_table
    cdef Interner joins
    cdef Path path, found
    cdef bint has_found
    cdef bint keeps_pointer(self, U64 offset, U64 start, U64 end) except -1 nogil
    cdef bint is_landing(self, U64 offset, U64 start, U64 end) except -1 nogil
    cpdef bint sets_up_frame(self, U64 offset, U64 start) except -1 nogil
    cdef bint step_straight(self, U64 end) except -1 nogil
    cdef bint reach(self, U64 offset, U64 start, U64 end) except -1 nogil
    cdef bint follow(self, U64 offset, U64 start, U64 end) except -1 nogil
    cdef bint may_use_table(self) except -1 nogil
    cdef bint arrive(self) except -1 nogil
    cdef I32 frame_size(self, Path path) except -1 nogil
    cdef I32 add_branch(self, U64 target) except -1 nogil
    cdef I32 resume(self, Path branch) except -1 nogil
