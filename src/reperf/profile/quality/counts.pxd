from reperf.base.lists cimport IntList, WordList
from reperf.base.prefetch cimport prefetch_int, prefetch_word
from reperf.base.tally cimport Tally
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.frames cimport FrameTable
from reperf.profile.sinks.sink cimport Sink
from reperf.unwind.base cimport cause_of_guess

cdef I32 GUESSED, KERNEL, SEARCHED, ASLEEP

cdef class QualityCounts(Sink):
    cdef FrameTable frames
    cdef object open_object
    cdef WordList leaf_samples
    cdef Tally stops, guesses
    cdef U64 samples
    cdef IntList flags, stop_pairs
    cdef I32 add_without_gil(self, SampleBatch batch) except -1 nogil
    cdef inline I32 add_stop(self, SampleBatch batch, I64 sample, I32 last) except -1 nogil
    cdef inline I32 add_guess(self, SampleBatch batch, I64 sample) except -1 nogil
