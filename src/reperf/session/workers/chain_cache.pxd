cimport cython
from reperf.base.cursor cimport u16_at
from reperf.base.interner cimport GOLDEN_RATIO
from reperf.base.lists cimport IntList, WordList, filled_words
from reperf.base.prefetch cimport prefetch_word
from reperf.base.types cimport *
from reperf.perfdata.samples cimport SampleDecoder
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.unwind.base cimport GUESSED

cdef I64 KEY_SIZE, DEPTH, LEAF, STOP, FLAGS, JUNK, STACK, HEAD, KEY_TAIL
cdef I64 SLOTS, MOST_WORDS, WORDS_IN_A_LINE
cdef U64 NO_HASH

cdef U64 mixed(WordList key) noexcept nogil
cdef bint _is_settled(SampleBatch batch, I64 index) except -1 nogil

@cython.final
cdef class ChainCache:
    cdef IntList missed
    cdef WordList slots, words, missed_spaces, key
    cdef I64 count
    cdef bint keeps_only_ends
    cpdef I32 clear(self) except -1 nogil
    cdef U64 hash_of(self, SampleDecoder sample, U64 spaces, WordList key) except 0 nogil
    cdef inline I64 slot_of(self, U64 hashed) except -1 nogil
    cdef I64 candidate(self, WordList key, U64 hashed) except -1 nogil
    cdef bint fill(self, SampleBatch batch, I64 index, WordList key, U64 spaces, I64 entry) except -1 nogil
    cdef inline bint has_key(self, I64 entry, WordList key) except -1 nogil
    cdef inline I32 copy_out(self, I64 entry, I64 frames_at, SampleBatch batch, I64 index) except -1 nogil
    cdef I32 learn(self, SampleDecoder sample, SampleBatch batch) except -1 nogil
    cdef I32 add(self, WordList key, SampleBatch batch, I64 index) except -1 nogil
