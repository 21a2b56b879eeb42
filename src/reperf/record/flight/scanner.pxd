cimport cython
from reperf.base.cursor cimport Cursor
from reperf.base.lists cimport IntList, WordList
from reperf.base.sorting cimport sorted_order
from reperf.base.types cimport *
from reperf.perfdata.layouts cimport SampleLayouts
from reperf.perfdata.samples cimport SampleDecoder

cdef U32 SAMPLE, SWITCH, SWITCH_CPU_WIDE, LOST, FIRST_TOOL_TYPE
cdef U32 SWITCH_OUT, PREEMPTED, LOST_SIDE_BAND, SNAPSHOT_BITS, EVENTS_STOPPED
cdef U64 LOST_DELAY

@cython.final
cdef class Sleeper:
    cdef readonly U64 since
    cdef readonly list records
    cdef bytes chain
    cdef bint has_sample, expects_switch, is_blocked

@cython.final
cdef class RoundScanner:
    cdef SampleLayouts layouts
    cdef I32 switch_event
    cdef U64 long_wait
    cdef Cursor data
    cdef SampleDecoder decoder
    cdef list side_band
    cdef WordList positions, times
    cdef public U64 samples, first_time, last_time
    cdef readonly U64 newest
    cdef readonly dict sleepers
    cdef readonly list long_waits
    cpdef I32 count_sample(self, U64 time) except -1
    cdef I32 take_record(self, I64 position) except -1
    cdef I32 follow_wait(self, I64 position) except -1
    cdef Sleeper fall_asleep(self)
    cdef bytes record_at(self, I64 position)
