cimport cython
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.perfdata.layouts cimport HEAD_END
from reperf.perfdata.samples cimport SampleDecoder

cdef U64 USER_MARKER, DEFERRED_MARKER, LOWEST_MARKER
cdef I32 IN_CALL, GUESSED, SEARCHED, EXACT_RUN, GUESSED_RUN, SEARCHED_RUN
cdef I32 STOP_BITS_AT, DEPTH_LIMIT, RECORDED
cdef I64 MOST_WORDS

@cython.final
cdef class ChainWriter:
    cdef WordList words
    cdef bint big_endian
    cdef SampleDecoder sample
    cdef I64 record_start, chain_start, chain_limit, chain_end_at, state_end_at
    cdef I32 copy(self, I64 start, I64 end) except -1 nogil
    cdef I32 begin(self) except -1 nogil
    cdef I64 add_recorded(self, bint with_user_part) except -1 nogil
    cdef I32 add_unwound(self, U64 address, I32 flags) except -1 nogil
    cdef I32 finish(self, I32 stop) except -1 nogil
