from reperf.base.cursor cimport u16_at, u32_at
from reperf.base.types cimport *
from reperf.perfdata.stream.chunk_read cimport ArenaFile, ChunkRead
from reperf.perfdata.stream.ordering cimport FINISHED_ROUND, FIRST_TOOL_TYPE, SAMPLE
from reperf.session.early.likely_spaces cimport NO_GUESS, LikelySpaces
from reperf.session.early.short_samples cimport ShortSamples
from reperf.session.workers.worker cimport Worker
from reperf.session.workers.workers cimport Workers

cdef I64 PIECE_SIZE, SMALLEST_SAMPLE

cdef class UnwindingRead(ChunkRead):
    cdef Workers workers
    cdef LikelySpaces spaces
    cdef I64 taken, end
    cdef bint is_stopped
    cdef I32 run(self) except -1 nogil
    cdef inline I32 read_with(self, ShortSamples samples) except -1 nogil
    cdef inline bint read_more(self, I64 most) except -1 nogil
    cdef inline I64 first_sample(self, ShortSamples samples) except -1 nogil
    cdef inline bint is_sample(self, ShortSamples samples, I64 position) except -1 nogil
    cdef inline I64 shorten_from(self, ShortSamples samples, I64 start) except -1 nogil
    cdef inline bint shorten(self, ShortSamples samples, I64 position) except -1 nogil
