cimport cython
from reperf.native.lists cimport IntList, WordList
from reperf.native.text_buffer cimport TextBuffer, TextTable
from reperf.native.types cimport *
from reperf.profile.batch cimport SampleBatch
from reperf.profile.frames cimport FrameTable

cdef I32 ADDRESSES, SYMBOLS, OFFSETS, NEVER, SOURCE, TARGET, CYCLES_SHIFT, TYPE_SHIFT
cdef U64 ALL_BITS, CYCLES_MASK, FEW_CYCLES, NOT_TAKEN

@cython.final
cdef class BranchText:
    cdef object session
    cdef FrameTable frames
    cdef I32 style
    cdef bint with_objects, with_chains
    cdef TextTable texts, before_cycles, with_cycles, after_cycles
    cdef IntList frame_texts, first_samples
    cdef WordList bases
    cdef I32 add(self, TextBuffer out, SampleBatch batch, I64 sample) except -1 nogil
    cdef I32 add_number(self, TextBuffer out, I32 end, I32 frame, U64 address, I64 sample) except -1 nogil
    cdef I32 note_sampled(self, I32 frame, I64 sample) except -1
