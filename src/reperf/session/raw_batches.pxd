cimport cython
from libc.string cimport memcpy
from reperf.base.cursor cimport Cursor, to_signed, u16_at, u32_at, u64_at
from reperf.base.lists cimport IntList, WordList, filled_ints, filled_words
from reperf.base.types cimport *
from reperf.perfdata.stream.arena cimport SLOT_BITS, SLOT_SIZE, Arena
from reperf.perfdata.layouts cimport CPU_WORD, HEAD_END, HEAD_STRIDE, TID_WORD, TIME_WORD, SampleLayouts
from reperf.perfdata.samples cimport CALLCHAIN, MAX_CPU, RAW, SampleDecoder
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.session.replay cimport SAMPLE, SWITCH, Replay

cdef I64 BATCH_SIZE, REMEMBERED, RAW_ROOM, SWITCH_OUT

@cython.final
cdef class RawBatches:
    cdef object recording
    cdef Replay replay
    cdef Arena arena
    cdef Cursor data
    cdef SampleLayouts layouts
    cdef SampleBatch batch
    cdef U8s raw
    cdef I64 raw_used
    cdef WordList event_ids, thread_ids
    cdef IntList wanted, id_events, id_threads
    cdef inline bint is_full(self) except -1 nogil
    cdef I32 add_switch(self, I64 position) except -1
    cdef I64 add_samples(self, WordList window, I64 start) except -1 nogil
    cdef inline I32 prefetch(self, U64 place) except -1 nogil
    cdef inline I32 add_sample(self, I64 position) except -1 nogil
    cdef inline I32 event_at(self, I64 position) except -1 nogil
    cdef inline I32 thread_at(self, I64 at) except -1 nogil
    cdef I32 find_thread(self, I32 pid, I32 tid) except -1 nogil
    cdef I32 refuse(self) except -1 nogil
