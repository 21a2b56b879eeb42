cimport cython
from reperf.base.lists cimport IntList, WordList
from reperf.base.prefetch cimport prefetch_word
from reperf.base.text_buffer cimport TextBuffer, TextTable
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.frames cimport FrameTable

cdef I32 TAB, NEWLINE, GUESSED, NOT_MADE
cdef I32 SYM, SYMOFF, DSO, DSOFF, SRCLINE, UNWIND, IN_CHAIN, FULL_PATHS
cdef I64 ADDRESS, START, SIZE, FIRST_LINE, SLOT_WORDS

@cython.final
cdef class FrameText:
    cdef object session
    cdef FrameTable frames
    cdef dict paths
    cdef I64 style_count, last_entry, last_end
    cdef I32 last_style
    cdef TextTable lines, names
    cdef TextBuffer wholes
    cdef IntList styles, line_counts, name_texts
    cdef WordList slots, outer_sizes
    cdef inline I64 slot_of(self, I32 style, I32 frame) except -1 nogil
    cdef I32 prepare(self, I32 style, I32 frame, U64 address) except -1
    cdef inline I32 prefetch(self, I32 style, SampleBatch batch, I64 first, I64 end) except -1 nogil
    cdef inline I32 prefetch_slots(self, I32 style, SampleBatch batch, I64 sample) except -1 nogil
    cdef bytes object_text(self, I32 owner, U64 offset)
    cdef I32 forget_chain(self) except -1 nogil
    cdef I32 add_chain(self, TextBuffer out, I32 style, SampleBatch batch, I64 sample) except -1 nogil
    cdef I32 name_of(self, I32 function) except -1
    cdef inline I32 add(self, TextBuffer out, I32 style, I32 frame, U64 address) except -1 nogil
    cdef I32 add_lines(self, TextBuffer out, I32 first, I32 count, U64 address) except -1 nogil
    cdef I32 describe(self, I32 shown, I32 frame) except -1

cdef I32 _add_distance(TextBuffer out, U64 start, U64 offset) except -1
