cimport cython
from reperf.base.cursor cimport Cursor, u64_at
from reperf.base.interner cimport GOLDEN_RATIO
from reperf.base.lists cimport WordList, filled_words
from reperf.base.types cimport *
from reperf.base.writer cimport Writer
from reperf.perfdata.samples cimport SampleDecoder
from reperf.perfdata.stream.chunk_read cimport ArenaFile
from reperf.unwind.base cimport NO_ENTRY, Unwinder, UserState

cdef I64 MARK, OFFSET, SIZE, SPACE, THREAD, STOP, FRAMES, WORDS, FRAME_SIZE, RECORD_SIZE_AT
cdef U64 OUR_MARK

@cython.final
cdef class ShortSamples:
    cdef ArenaFile file
    cdef Cursor data
    cdef Writer writer
    cdef SampleDecoder sample
    cdef UserState state
    cdef Unwinder unwinder
    cdef WordList words
    cdef I64 room
    cdef I32 max_stack, thread, entries_thread
    cdef bint shorten(self, I32 space, I64 offset) except -1 nogil
    cdef inline I32 prefetch_next(self, I32 space) except -1 nogil
    cdef bint is_short(self, SampleDecoder sample) except -1 nogil
    cdef inline U64 word(self, SampleDecoder sample, I64 index) except? RARE nogil
    cdef I32 unwind(self, SampleDecoder sample, I32 space) except -1 nogil
    cdef I32 unwind_again(self, SampleDecoder sample, I32 space) except -1 nogil
