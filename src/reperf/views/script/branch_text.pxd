cimport cython
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, WordList
from reperf.base.text_buffer cimport TextBuffer, TextTable
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.edges cimport EdgeTable
from reperf.profile.frames cimport FrameTable

cdef I32 ADDRESSES, SYMBOLS, OFFSETS, NEVER, LOW_BITS, TYPE_SHIFT
cdef U64 COMMON_FLAGS, SHOWN_FLAGS

cdef I64 common_slot(U64 word) except -1 nogil

@cython.final
cdef class BranchText:
    cdef object session, frame_text
    cdef FrameTable frames
    cdef EdgeTable edges
    cdef I32 style, formatted_edges
    cdef bint with_objects, with_chains
    cdef TextTable edge_texts, flag_texts, number_prefix
    cdef Interner flags
    cdef IntList common_texts, endings, first_samples
    cdef WordList bases
    cdef I32 add(self, TextBuffer out, SampleBatch batch, I64 sample) except -1 nogil
    cdef I32 add_numbers(self, TextBuffer out, SampleBatch batch, I64 entry, I64 sample) except -1 nogil
    cdef U64 number(self, I32 frame, U64 address, I64 sample) except? RARE nogil
    cdef I32 flag_text(self, U64 word) except -1 nogil
    cdef I32 note_sampled(self, I32 frame, I64 sample) except -1
