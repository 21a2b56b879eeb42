cimport cython
from reperf.base.cursor cimport Cursor, u16_at, u32_at, u64_at
from reperf.base.lists cimport IntList, WordList, filled_words
from reperf.base.sorting cimport sorted_order
from reperf.base.types cimport *
from reperf.perfdata.stream.arena cimport SLOT_BITS, SLOT_SIZE, Arena
from reperf.perfdata.layouts cimport CPU_WORD, HEAD_END, TIME_WORD, SampleLayouts
from reperf.perfdata.samples cimport SampleDecoder

cdef U32 SAMPLE, FIRST_TOOL_TYPE, FINISHED_ROUND, COUNTED_TYPES
cdef U32 LOST, LOST_SAMPLES, SWITCH, SWITCH_CPU_WIDE, SNAPSHOT_BITS, LOST_SIDE_BAND
cdef U64 NO_TIME
cdef I64 KNOWN_IDS, ID, TIME_OFFSET, HEAD_SIZE, RING, KNOWN_WORDS, SMALL_RECORD, READ_AHEAD
cdef I64 RINGS, NO_RING

@cython.final
cdef class RecordQueue:
    cdef Arena arena
    cdef Cursor data
    cdef SampleLayouts layouts
    cdef SampleDecoder decoder
    cdef WordList times, places, due_times, due_places, known, last_times, round_ends
    cdef readonly object gaps
    cdef bint has_new_losses
    cdef I64 known_events
    cdef readonly WordList ready, type_counts
    cdef readonly U64 newest, first_switch, last_switch
    cdef U64 newest_at_round, limit, earliest
    cdef public bint trusts_rounds
    cdef readonly I64 unknown_ids
    cdef I64 scan_records(self, I64 chunk, I64 position, I64 end) except -1 nogil
    cdef I64 scan_samples(self, I64 chunk, I64 start, I64 end) except -1 nogil
    cdef I32 remember(self, I64 position) except -1 nogil
    cpdef I32 end_round(self) except -1 nogil
    cdef I32 enqueue(self, I64 chunk, I64 position, U32 kind) except -1 nogil
    cdef I64 ring_of(self, U64 event_id, I64 cpu) except -2 nogil
    cdef inline I32 note_time(self, I64 ring, U64 time) except -1 nogil
    cdef I32 note_side_record(self, I64 position, U32 kind, U64 time) except -1 nogil
    cdef I32 add_loss(self, I64 position, U64 time) except -1 nogil
    cdef I32 close_gaps(self) except -1 nogil
    cpdef I32 count(self, U32 kind) except -1 nogil
