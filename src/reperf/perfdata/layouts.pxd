cimport cython
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *

cdef I32 IP_WORD, TID_WORD, TIME_WORD, ADDR_WORD, CPU_WORD, PERIOD_WORD, HEAD_END, HEAD_STRIDE

@cython.final
cdef class SampleLayouts:
    cdef WordList sample_types, read_formats, branch_types, user_masks, interrupt_masks
    cdef Interner ids
    cdef IntList heads, id_events, id_rings
    cdef I32 id_word, id_word_from_end
    cdef readonly bint has_sample_ids
    cdef I32 ring_of(self, U64 event_id) except -2 nogil
    cpdef I32 event_of(self, U64 event_id) except -2 nogil
