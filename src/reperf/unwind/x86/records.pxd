from reperf.base.lists cimport WordList
from reperf.base.types cimport *
from reperf.unwind.code_reader cimport CodeReader
from reperf.unwind.x86.code cimport CHECK_STEPS, ReturnSearch
from reperf.unwind.x86.path cimport BP, LOADED, LOST, Path

cdef class RecordSearch(ReturnSearch):
    cdef CodeReader reader
    cdef WordList call_values, call_masks
    cdef bint is_generated
    cdef U64 prologue_start, prologue_end
    cdef bint find_no_record(self, U64 offset, bint exact, U64 start, U64 end) except -1 nogil
    cdef bint take_instruction(self, Path path) except -1 nogil
    cdef bint uses_pointer(self, Path path) except -1 nogil
    cdef bint shows_record(self, Path path) except -1 nogil
    cdef bint take_record(self, Path path) except -1 nogil
    cdef bint is_tail_call(self, Path path) except -1 nogil
    cdef bint is_sound_return(self, Path path) except -1 nogil
